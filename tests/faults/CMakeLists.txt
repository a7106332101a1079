hotkv_test(faults_test SOURCES flood_test.cc kill_test.cc LIBRARIES hotkv_test_support hotkv_limiter NEEDS hotkvd hotkv-admin)

# Apart, so that CTest shows it as skipped on a machine that forbids user namespaces.
hotkv_test(full_disk_test SOURCES full_disk_test.cc LIBRARIES hotkv_test_support NEEDS hotkvd)
set_tests_properties(full_disk_test PROPERTIES SKIP_REGULAR_EXPRESSION "cannot mount a file system")
