hotkv_test(http_test
  SOURCES api_test.cc caller.cc cold_keys_test.cc daemon_test.cc explain_test.cc gate_test.cc loading_test.cc
    health_test.cc logins_test.cc on_error_test.cc openapi_test.cc secret_keys_test.cc unapplied_test.cc
    pacing_test.cc protocol_test.cc proxies_test.cc proxy_rules_test.cc rule_config_test.cc rules_test.cc
    events_test.cc stand_in_test.cc status_api_test.cc subscription_api_test.cc usage_api_test.cc
  LIBRARIES hotkv_http hotkv_test_rig absl::strings nlohmann_json::nlohmann_json
  NEEDS hotkvd)

add_test(NAME status_page_test COMMAND node --test ${CMAKE_CURRENT_SOURCE_DIR}/page_test.js)
add_test(NAME status_page_rules_test COMMAND node --test ${CMAKE_CURRENT_SOURCE_DIR}/page_rules_test.js)
set_tests_properties(status_page_test status_page_rules_test
  PROPERTIES ENVIRONMENT HOTKVD=$<TARGET_FILE:hotkvd> TIMEOUT 600)
