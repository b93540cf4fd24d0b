find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_custom_target(unit_tests)

# weft_suite(NAME FOLDER LABEL library...): one GoogleTest program of every source in the folder.
function(weft_suite name folder label)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  # Optimising assertion macros costs more time than it saves.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock_main rapidcheck)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS ${label})
  # The long suites start first, so that none is left to run alone at the end.
  if(name MATCHES "campaign|scenario|sm_plan|routing")
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
  if(label STREQUAL "unit")
    add_dependencies(unit_tests ${name})
  endif()
endfunction()

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC weft_fabric_compare)

add_subdirectory(daemon)
add_subdirectory(ibsim)
add_subdirectory(replay)
add_subdirectory(scenario)
add_subdirectory(campaign)

foreach(room base mad fabric cluster config discovery routing verify control health history
        sm/plan sm/sa sm/manager sm/daemon tools)
  string(REPLACE "/" "_" name ${room})
  weft_suite(test_${name} unit/${room} unit weft_${name} test_support)
endforeach()

weft_suite(test_sim sim/tests unit weft_sim)
weft_suite(test_sm_watch unit/sm/watch unit weft_sm_watch scenario_rig)
target_link_libraries(test_health PRIVATE weft_routing)
# The verifier judges the routes. It is kept out of routing itself, so that the two share no fault.
target_link_libraries(test_routing PRIVATE weft_verify)

find_package(benchmark REQUIRED)
add_executable(bench_routing EXCLUDE_FROM_ALL bench/routing_bench.cpp)
target_link_libraries(bench_routing PRIVATE weft_sm_plan test_support benchmark::benchmark)
set_target_properties(bench_routing PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(bench_history EXCLUDE_FROM_ALL bench/history_bench.cpp)
target_link_libraries(bench_history PRIVATE weft_history test_support)
set_target_properties(bench_history PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
