add_library(troubled_host MODULE troubled_host.cpp)
set_target_properties(troubled_host PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
