hotkv_test(daemon_test
  SOURCES clients_test.cc configured_test.cc lifecycle_test.cc sockets_test.cc
  LIBRARIES hotkv_test_support
  NEEDS hotkvd)
