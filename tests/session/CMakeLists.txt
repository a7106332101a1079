add_library(hotkv_test_rig STATIC backing_server.cc rig.cc)
target_link_libraries(hotkv_test_rig PUBLIC hotkv_cluster hotkv_session hotkv_test_support)
target_compile_options(hotkv_test_rig PRIVATE -O0)

hotkv_test(session_test
  SOURCES access_test.cc applications_test.cc audit_writer_test.cc cold_keys_test.cc durability_test.cc events_test.cc
    loading_test.cc protocol_test.cc reply_writer_test.cc timeline_test.cc
  LIBRARIES hotkv_test_rig absl::strings absl::time spdlog::spdlog)

add_test(NAME cold_suites_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-cold-suites
  $<TARGET_FILE:session_test> $<TARGET_FILE:http_test> $<TARGET_FILE:grpc_test> $<TARGET_FILE:gateway_test>)
set_tests_properties(cold_suites_test PROPERTIES TIMEOUT 600)
