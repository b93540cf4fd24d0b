add_library(campaign_core STATIC
  administrator.cpp campaign.cpp device_faults.cpp invariants.cpp ledger.cpp orders.cpp)
target_link_libraries(campaign_core PUBLIC scenario_rig)

add_executable(weft-campaign main.cpp)
target_link_libraries(weft-campaign PRIVATE campaign_core)
set_target_properties(weft-campaign PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

weft_suite(test_campaign tests unit campaign_core)
