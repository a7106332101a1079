hotkv_test(cluster_client_test
  SOURCES client_test.cc fake_cluster.cc reload_simulation_test.cc simulation_test.cc
  LIBRARIES hotkv_cluster hotkv_http fmt::fmt)
