add_library(hotkv_test_support STATIC client.cc files.cc process.cc resp_value.cc test_daemon.cc)
target_link_libraries(hotkv_test_support PUBLIC hotkv_options)
target_compile_options(hotkv_test_support PRIVATE -O1)
target_compile_definitions(hotkv_test_support PRIVATE HOTKV_PROGRAM_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
