add_library(hotkv_limiter STATIC
  algorithms/bucket.cc
  algorithms/calendar.cc
  algorithms/sliding_window.cc
  bytes.cc
  change.cc
  check_all.cc
  codec.cc
  decimal.cc
  keys/charge_log.cc
  keys/key_state.cc
  keys/key_table.cc
  keys/shard.cc
  limiter.cc
  limiter_copy.cc
  limiter_policy.cc
  limiter_upkeep.cc
  numbers.cc
  overrides.cc
  policy.cc
  rate.cc
  registry.cc
  sweeper.cc
  text.cc
  top_denied.cc)
target_link_libraries(hotkv_limiter PUBLIC hotkv_options PkgConfig::xxhash PRIVATE absl::strings absl::time)
hotkv_make_loadable(hotkv_limiter)
hotkv_tune(hotkv_limiter)
