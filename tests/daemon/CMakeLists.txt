hotkv_test(daemon_test
  SOURCES
    clients_test.cc configured_test.cc customers_test.cc environment_test.cc hub_test.cc lifecycle_test.cc
    serial_lock_test.cc sockets_test.cc surroundings_test.cc threads_test.cc tls_rules_test.cc
  LIBRARIES hotkv_net hotkv_test_support absl::strings OpenSSL::SSL PkgConfig::libuv
  NEEDS hotkvd)
if(HOTKV_SANITIZE)
  target_compile_definitions(daemon_test PRIVATE HOTKV_SANITIZED)
endif()
