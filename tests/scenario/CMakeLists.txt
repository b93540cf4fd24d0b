# Whole managers on the strict simulator.
add_library(scenario_rig STATIC rig/serving.cpp rig/sm.cpp)
target_link_libraries(scenario_rig PUBLIC weft_sim weft_sm_manager)

weft_suite(test_scenario . unit scenario_rig)

add_test(NAME test_scenario_full_size
  COMMAND test_scenario --gtest_brief=1 --gtest_also_run_disabled_tests
          --gtest_filter=SilentHosts.DISABLED_*)
set_tests_properties(test_scenario_full_size PROPERTIES LABELS slow)
