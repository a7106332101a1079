add_library(hotkv_control STATIC control.cc control_client.cc job.cc)
target_link_libraries(hotkv_control PUBLIC hotkv_net hotkv_resp hotkv_service PRIVATE absl::strings)
