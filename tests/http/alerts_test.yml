# For `promtool test rules`: each alert fires on the instance that is in trouble, and none on the one that is well.
rule_files:
  - ../../etc/prometheus/alerts.yml

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="hotkvd", instance="down"}', values: 0x10}
      - {series: 'hotkv_ready{instance="ill"}', values: 0x10}
      - {series: 'hotkv_troubles{instance="ill", kind="checks"}', values: 1x10}
      - {series: 'hotkv_troubles{instance="ill", kind="eviction"}', values: 1x10}
      - {series: 'hotkv_clock_doubted_seconds{instance="ill"}', values: -9000x10}
      - {series: 'hotkv_store_healthy{instance="ill"}', values: 0x10}
      - {series: 'hotkv_store_oldest_unsaved_seconds{instance="ill"}', values: 60+60x10}
      - {series: 'hotkv_store_healthy{instance="slow"}', values: 1x10}
      - {series: 'hotkv_store_oldest_unsaved_seconds{instance="slow"}', values: 2x10}
      - {series: 'hotkv_errors_total{instance="ill", kind="OOM"}', values: 0+1x10}
      - {series: 'hotkv_cluster_healthy{instance="ill"}', values: 0x10}
      - {series: 'hotkv_cluster_lost_limiters_total{instance="ill"}', values: 0 0 1x8}
      - {series: 'hotkv_memory_bytes{instance="ill"}', values: 99x10}
      - {series: 'hotkv_memory_max_bytes{instance="ill"}', values: 100x10}
      - {series: 'hotkv_cold_bytes{instance="ill"}', values: 90x10}
      - {series: 'hotkv_cold_max_bytes{instance="ill"}', values: 100x10}
      - {series: 'hotkv_cold_read_failures_total{instance="ill"}', values: 0+1x10}
      - {series: 'hotkv_memory_bytes{instance="without disk"}', values: 90x10}
      - {series: 'hotkv_memory_max_bytes{instance="without disk"}', values: 100x10}
      - {series: 'hotkv_limiter_keys{instance="ill", limiter="api"}', values: 90x10}
      - {series: 'hotkv_limiter_keys_max{instance="ill", limiter="api"}', values: 100x10}
      - {series: 'hotkv_clients{instance="ill", protocol="http"}', values: 90x10}
      - {series: 'hotkv_clients_max{instance="ill", protocol="http"}', values: 100x10}
      - {series: 'hotkv_gate_requests_total{instance="ill", outcome="error"}', values: 0+1x10}
      - {series: 'hotkv_errors_total{instance="ill", protocol="grpc", kind="DENIED"}', values: 0+1x10}
      - {series: 'hotkv_envoy_calls_total{instance="misspelt", outcome="unknown_domain"}', values: 0+1x10}
      - {series: 'hotkv_config_last_reload_successful{instance="ill"}', values: 0x10}

      - {series: 'up{job="hotkvd", instance="well"}', values: 1x10}
      - {series: 'hotkv_ready{instance="well"}', values: 1x10}
      - {series: 'hotkv_troubles{instance="well", kind="checks"}', values: 0x10}
      - {series: 'hotkv_clock_doubted_seconds{instance="well"}', values: 0x10}
      - {series: 'hotkv_store_healthy{instance="well"}', values: 1x10}
      - {series: 'hotkv_store_oldest_unsaved_seconds{instance="well"}', values: 0.03x10}
      - {series: 'hotkv_errors_total{instance="well", kind="ERR"}', values: 0+1x10}
      - {series: 'hotkv_cluster_healthy{instance="well"}', values: 1x10}
      - {series: 'hotkv_cluster_lost_limiters_total{instance="well"}', values: 0x10}
      - {series: 'hotkv_memory_bytes{instance="well"}', values: 50x10}
      - {series: 'hotkv_memory_max_bytes{instance="well"}', values: 100x10}
      - {series: 'hotkv_memory_bytes{instance="well with disk"}', values: 90x10}
      - {series: 'hotkv_memory_max_bytes{instance="well with disk"}', values: 100x10}
      - {series: 'hotkv_cold_bytes{instance="well with disk"}', values: 50x10}
      - {series: 'hotkv_cold_max_bytes{instance="well with disk"}', values: 100x10}
      - {series: 'hotkv_limiter_keys{instance="well", limiter="api"}', values: 90x10}
      - {series: 'hotkv_gate_requests_total{instance="well", outcome="denied"}', values: 0+100x10}
      - {series: 'hotkv_envoy_calls_total{instance="well", outcome="denied"}', values: 0+100x10}
      - {series: 'hotkv_envoy_cancelled_calls_total{instance="well"}', values: 0+0.5x10}
      - {series: 'hotkv_envoy_calls_total{instance="late", outcome="denied"}', values: 0+100x10}
      - {series: 'hotkv_envoy_cancelled_calls_total{instance="late"}', values: 0+2x10}
      - {series: 'hotkv_config_last_reload_successful{instance="well"}', values: 1x10}
      - {series: 'hotkv_gate_rule_errors_total{instance="refusing", cause="full"}', values: 0+100x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="HotkvDown", instance="down"}', value: 1}
          - {labels: '{alertname="HotkvNotReady", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvChecksFailing", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvClockDoubted", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvClusterMayEvict", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvStoreFailing", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvStoreSlow", instance="slow"}', value: 1}
          - {labels: '{alertname="HotkvClusterFailing", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvClusterLostLimiters", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvRefusingNewKeys", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvMemoryNearCap", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvMemoryNearCap", instance="without disk"}', value: 1}
          - {labels: '{alertname="HotkvDiskNearCap", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvColdKeysUnreadable", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvLimiterNearKeyCap", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvClientsNearCap", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvGateNotDeciding", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvGateNotDeciding", instance="refusing"}', value: 1}
          - {labels: '{alertname="HotkvEnvoyNotLimited", instance="ill"}', value: 1}
          - {labels: '{alertname="HotkvEnvoyNotLimited", instance="misspelt"}', value: 1}
          - {labels: '{alertname="HotkvEnvoyTimingOut", instance="late"}', value: 1}
          - {labels: '{alertname="HotkvReloadFailed", instance="ill"}', value: 1}
