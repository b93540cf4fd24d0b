add_executable(replay main.cpp replay.cpp)
target_link_libraries(replay PRIVATE weft_sm_manager)
set_target_properties(replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
