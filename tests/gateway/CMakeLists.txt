hotkv_test(gateway_test
  SOURCES ../http/caller.cc accounts_test.cc proxy_kinds_test.cc proxy_reports_test.cc tickets_test.cc
    tokens_test.cc
  LIBRARIES hotkv_http hotkv_test_rig absl::strings nlohmann_json::nlohmann_json
  NEEDS hotkvd hotkv-admin)
