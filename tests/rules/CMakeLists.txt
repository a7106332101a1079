hotkv_test(rules_test
  SOURCES keys_test.cc matcher_test.cc spellings_test.cc
  LIBRARIES hotkv_rules fmt::fmt)
