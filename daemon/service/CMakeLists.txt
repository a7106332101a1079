add_library(hotkv_machine STATIC machine.cc)
target_link_libraries(hotkv_machine PUBLIC hotkv_options)

add_library(hotkv_service STATIC
  access/logins.cc
  access/permission.cc
  access/users.cc
  answer_queue.cc
  clock.cc
  declared/config_changes.cc
  declared/config_warnings.cc
  declared/declared_limiters.cc
  declared/old_keys.cc
  declared/stray_keys.cc
  failed_checks.cc
  health/figure_table.cc
  health/stats.cc
  health/store_health.cc
  health/troubles.cc
  logs/audit_trail.cc
  logs/audit_writer.cc
  logs/log.cc
  service.cc
  stand_in.cc
  store/cold_claim.cc
  store/persistence.cc
  wait_list.cc)
target_link_libraries(hotkv_service
  PUBLIC hotkv_config hotkv_machine hotkv_storage fmt::fmt
  PRIVATE absl::time nlohmann_json::nlohmann_json OpenSSL::Crypto spdlog::spdlog)
