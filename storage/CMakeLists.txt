add_library(hotkv_storage STATIC
  checkpoint.cc
  cold/cold_copier.cc
  cold/cold_keys.cc
  cold/cold_read.cc
  cold/cold_readers.cc
  cold/cold_rows.cc
  cold/cold_sweeper.cc
  cold/evictor.cc
  cold/fetcher.cc
  cold/filter_keeper.cc
  data_dir.cc
  event_rows.cc
  file.cc
  fold.cc
  layout.cc
  recovery.cc
  rescue.cc
  rocks/batch_count_file.cc
  rocks/cold_damage.cc
  rocks/cold_guard.cc
  rocks/damage.cc
  rocks/options.cc
  rocks/rocks_store.cc
  rocks/spares.cc
  rocks/upkeep.cc
  storage_thread.cc
  store.cc
  store_directory.cc
  store_opener.cc
  write_behind.cc)
target_link_libraries(hotkv_storage
  PUBLIC hotkv_limiter absl::flat_hash_map absl::status absl::statusor Threads::Threads
  PRIVATE absl::cord absl::strings absl::time fmt::fmt PkgConfig::rocksdb)
