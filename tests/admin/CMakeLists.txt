hotkv_test(admin_test
  SOURCES admin.cc cold_keys_test.cc customer_lines_test.cc golden_test.cc lost_zone_test.cc ping_test.cc
    policy_fields_test.cc restore_test.cc running_store_test.cc side_lines_test.cc stopped_store_test.cc
    subscription_lines_test.cc throttle_test.cc upgrade_test.cc usage_test.cc
  LIBRARIES hotkv_test_support hotkv_storage
  NEEDS hotkv-admin hotkvd)

foreach(part IN ITEMS copy diff events import remote restore_limiter)
  add_test(NAME admin_${part}_test COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${part}_test.py)
  set_tests_properties(admin_${part}_test PROPERTIES TIMEOUT 600 ENVIRONMENT
    "HOTKV_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/module:${PROJECT_SOURCE_DIR}/tests/front")
endforeach()
