hotkv_test(faults_test
  SOURCES cold_damage_test.cc flood_test.cc kill_credits_test.cc kill_customers_test.cc kill_ids_test.cc kill_test.cc
    kill_events_test.cc kill_everything_test.cc lost_store_test.cc
  LIBRARIES hotkv_test_support hotkv_limiter NEEDS hotkvd hotkv-admin)

# Apart, so that CTest shows it as skipped where it cannot mount and HOTKV_SKIP_FULL_DISK lets it off.
hotkv_test(full_disk_test SOURCES full_disk_test.cc LIBRARIES hotkv_test_support NEEDS hotkvd)
set_tests_properties(full_disk_test PROPERTIES SKIP_REGULAR_EXPRESSION "A FULL DISK IS NOT TESTED")

# The tests of the real daemon again, with its clients on four threads.
add_test(NAME threads_suites_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-with-threads ${PROJECT_BINARY_DIR})
set_tests_properties(threads_suites_test PROPERTIES TIMEOUT 900)
