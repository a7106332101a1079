add_library(hotkv_test_simulation STATIC faulty_disk.cc simulation.cc)
target_link_libraries(hotkv_test_simulation PUBLIC hotkv_test_model PRIVATE PkgConfig::rocksdb)
target_compile_options(hotkv_test_simulation PRIVATE -O0)

hotkv_test(simulation_test
  SOURCES failing_disk_test.cc simulation_test.cc
  LIBRARIES hotkv_test_simulation hotkv_test_support)
