# hotkv-admin uses this part too.
add_library(hotkv_cluster_client STATIC
  client/access.cc client/client.cc client/connection.cc client/node.cc client/topology.cc client/transport.cc)
target_link_libraries(hotkv_cluster_client PUBLIC hotkv_net hotkv_resp)

add_library(hotkv_cluster STATIC batcher.cc cluster_events.cc cluster_execution.cc cluster_query.cc cluster_relay.cc declarer.cc front.cc merges.cc mirror.cc old_key_check.cc routing.cc trial.cc)
target_link_libraries(hotkv_cluster PUBLIC hotkv_backend hotkv_cluster_client PRIVATE absl::strings)
