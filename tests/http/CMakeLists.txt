hotkv_test(http_test
  SOURCES api_test.cc caller.cc cold_keys_test.cc daemon_test.cc explain_test.cc gate_test.cc loading_test.cc
    health_test.cc logins_test.cc on_error_test.cc openapi_test.cc secret_keys_test.cc unapplied_test.cc
    pacing_test.cc protocol_test.cc proxies_test.cc proxy_rules_test.cc rule_config_test.cc rules_test.cc
    events_test.cc stand_in_test.cc status_api_test.cc subscription_api_test.cc teams_test.cc usage_api_test.cc
  LIBRARIES hotkv_http hotkv_test_rig absl::strings nlohmann_json::nlohmann_json
  NEEDS hotkvd)

foreach(part IN ITEMS page page_rules page_record page_layout)
  add_test(NAME status_${part}_test COMMAND node --test ${CMAKE_CURRENT_SOURCE_DIR}/${part}_test.js)
  set_tests_properties(status_${part}_test PROPERTIES ENVIRONMENT HOTKV_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 600)
endforeach()
