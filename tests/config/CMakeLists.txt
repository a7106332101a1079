hotkv_test(config_test
  SOURCES config_test.cc file_watch_test.cc nesting_test.cc password_test.cc values_test.cc
  LIBRARIES hotkv_config hotkv_test_support fmt::fmt)
