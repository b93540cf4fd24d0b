# The strict simulator. Campaigns spend their time in it, so it is optimised in every build.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_sim STATIC ${sources} ${PROJECT_SOURCE_DIR}/cmake/empty.cpp)
target_compile_options(weft_sim PRIVATE -O2)
target_link_libraries(weft_sim PUBLIC weft_fabric weft_mad)

weft_suite(test_sim tests unit weft_sim)
