hotkv_test(storage_test
  SOURCES cold_damage_test.cc drafts_test.cc recovery_test.cc rocks_store_test.cc storage_thread_test.cc
    write_behind_test.cc
  LIBRARIES hotkv_test_simulation hotkv_test_support absl::strings)
