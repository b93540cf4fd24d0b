add_executable(weft-replay main.cpp replay.cpp)
target_link_libraries(weft-replay PRIVATE weft_sm_manager)
set_target_properties(weft-replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
