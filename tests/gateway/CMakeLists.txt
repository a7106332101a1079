hotkv_test(gateway_test
  SOURCES ../http/caller.cc proxy_kinds_test.cc
  LIBRARIES hotkv_http hotkv_test_rig absl::strings nlohmann_json::nlohmann_json
  NEEDS hotkvd)
