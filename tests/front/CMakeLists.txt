hotkv_test(front_test
  SOURCES config_test.cc partition_test.cc reply_reader_test.cc
  LIBRARIES hotkv_cluster hotkv_config hotkv_test_support fmt::fmt)

foreach(part IN ITEMS batch server partitions failover network restart on_error upgrade events tickets)
  add_test(NAME front_${part}_test COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${part}_test.py)
  set_tests_properties(front_${part}_test PROPERTIES TIMEOUT 600
    ENVIRONMENT "HOTKV_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/module")
endforeach()

foreach(partitions IN ITEMS 1 3)
  add_test(NAME front_suites_${partitions}_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-suites ${partitions}
    $<TARGET_FILE:session_test> $<TARGET_FILE:http_test> $<TARGET_FILE:grpc_test> $<TARGET_FILE:gateway_test>)
  set_tests_properties(front_suites_${partitions}_test PROPERTIES TIMEOUT 600)
endforeach()
