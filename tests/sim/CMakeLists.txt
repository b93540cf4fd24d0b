# The strict simulator. Campaigns spend their time in it, so it is optimised in every build.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_sim STATIC ${sources})
target_compile_options(weft_sim PRIVATE -O2)
target_link_libraries(weft_sim PUBLIC weft_fabric weft_mad)

file(GLOB server_sources CONFIGURE_DEPENDS server/*.cpp)
add_executable(weft-sim ${server_sources})
target_link_libraries(weft-sim PRIVATE weft_sim weft_fabric_formats)
set_target_properties(weft-sim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

foreach(part umad verbs)
  add_library(weft-sim-${part} MODULE preload/${part}.cpp)
  target_include_directories(weft-sim-${part} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(weft-sim-${part} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(weft-sim weft-sim-${part})
endforeach()
target_link_libraries(weft-sim-verbs PRIVATE PkgConfig::ibumad)
