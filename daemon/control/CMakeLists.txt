add_library(hotkv_control STATIC checkpoint_job.cc compaction_job.cc control.cc control_client.cc)
target_link_libraries(hotkv_control PUBLIC hotkv_net hotkv_resp hotkv_service PRIVATE absl::strings)
