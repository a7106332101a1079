add_library(hotkv_test_rig STATIC backing_server.cc rig.cc)
target_link_libraries(hotkv_test_rig PUBLIC hotkv_session hotkv_test_support)
target_compile_options(hotkv_test_rig PRIVATE -O0)

hotkv_test(session_test
  SOURCES access_test.cc audit_writer_test.cc durability_test.cc loading_test.cc protocol_test.cc timeline_test.cc
  LIBRARIES hotkv_test_rig absl::strings absl::time spdlog::spdlog)
