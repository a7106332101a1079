hotkv_test(commands_test SOURCES commands_test.cc LIBRARIES hotkv_test_support NEEDS hotkvd)
