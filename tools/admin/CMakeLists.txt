add_library(hotkv_dump_format STATIC
  format/dump_feed.cc
  format/dump_reader.cc
  format/dump_writer.cc
  format/fields.cc
  format/json.cc
  format/line_reader.cc
  format/subscription_lines.cc)
target_link_libraries(hotkv_dump_format
  PUBLIC hotkv_storage
  PRIVATE absl::strings fmt::fmt nlohmann_json::nlohmann_json)

# hotkvd uses this part too, to look at a store before it is upgraded.
add_library(hotkv_store_reader STATIC
  blocking_client.cc console.cc loading/copied_keys.cc store/daemon_link.cc store/directory.cc store/passes.cc
  store/snapshot.cc)
target_link_libraries(hotkv_store_reader PUBLIC hotkv_dump_format absl::flat_hash_map absl::strings absl::time fmt::fmt hotkv_resp)

add_executable(hotkv-admin
  compact.cc
  copy.cc
  csv.cc
  diff/diff.cc
  diff/impact.cc
  diff/limiter_source.cc
  diff/limiter_trial.cc
  diff/running_config.cc
  dump.cc
  dumper.cc
  events/events.cc
  events/webhook.cc
  import.cc
  info.cc
  loading/customer_table.cc
  loading/load_target.cc
  loading/restore_limiters.cc
  loading/stopped_store.cc
  main.cc
  output_file.cc
  ping.cc
  remote/remote_pages.cc
  remote/server_link.cc
  restore.cc
  store/rewriter.cc
  store/spill.cc
  store/spilled_dump.cc
  store/store_builder.cc
  usage.cc
  verify.cc)
target_link_libraries(hotkv-admin PRIVATE
  hotkv_cluster hotkv_dump_format hotkv_machine hotkv_store_reader
  absl::strings absl::time Boost::url CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto
  CURL::libcurl)
# Optimising CLI11 takes longer than compiling all the rest, and it runs once.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)
