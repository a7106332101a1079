hotkv_test(limiter_test
  SOURCES
    bucket_test.cc
    capacity_test.cc
    codec_test.cc
    customers_test.cc
    fixed_window_test.cc
    key_table_test.cc
    numbers_test.cc
    side_records_test.cc
    sliding_window_test.cc
    subscriptions_test.cc
    top_denied_test.cc
    wall_clock_test.cc
  LIBRARIES hotkv_limiter absl::strings absl::time)
