add_library(hotkv_test_grpc STATIC grpc_caller.cc)
target_link_libraries(hotkv_test_grpc PUBLIC hotkv_grpc hotkv_test_rig PRIVATE absl::strings)
target_compile_options(hotkv_test_grpc PRIVATE -O0)

hotkv_test(grpc_test
  SOURCES changes_test.cc files_test.cc limits_test.cc on_error_test.cc transport_test.cc
  LIBRARIES hotkv_test_grpc)

# Debian's python3-grpcio is for Debian's interpreter.
add_test(NAME grpc_clients_test COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/clients_test.py Grpcio)
set_tests_properties(grpc_clients_test PROPERTIES TIMEOUT 600
  ENVIRONMENT "HOTKV_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/module")
