add_library(hotkv_commands STATIC
  checks.cc
  declaration.cc
  definition_commands.cc
  events_command.cc
  export_commands.cc
  hits_command.cc
  key_limit_commands.cc
  limiter_commands.cc
  list_commands.cc
  loading/draft_records.cc
  loading/drafts.cc
  loading/key_copy.cc
  loading/load_command.cc
  lookahead.cc
  policy_words.cc
  report_commands.cc
  subscription_commands.cc
  throttle_command.cc
  usage_commands.cc
  zone_names.cc)
target_link_libraries(hotkv_commands PUBLIC hotkv_limiter)
target_include_directories(hotkv_commands SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
hotkv_make_loadable(hotkv_commands)
hotkv_tune(hotkv_commands)
