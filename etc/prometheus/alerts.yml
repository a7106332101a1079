# Each runbook_url leads to the runbook that the daemon serves, at the address that Prometheus scrapes. If your browser
# reaches the daemon under another address, or by https, put that there.
groups:
  - name: hotkvd
    rules:
      - alert: HotkvDown
        expr: up{job="hotkvd"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "hotkvd on {{ $labels.instance }} cannot be scraped."
          description: >-
            Run `sudo hotkv-admin ping -d /var/lib/hotkvd` on its machine, or `hotkv-admin ping` in its container.
            If that passes, the daemon is up, and {{ $externalURL }}/targets says why it cannot be scraped.
            Otherwise the last line of its log says why it has stopped, and docs/runbook.md says what to do.

      - alert: HotkvNotReady
        expr: hotkv_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "hotkvd on {{ $labels.instance }} answers no checks. Its /readyz says why."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#the-daemon-is-not-ready"

      - alert: HotkvChecksFailing
        expr: hotkv_troubles{kind="checks"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Checks on {{ $labels.instance }} are getting errors. Its log and its status page say which."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#checks-are-failing"

      - alert: HotkvClockDoubted
        expr: hotkv_clock_doubted_seconds != 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} has jumped, and hotkvd will follow it after a day."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#the-clock-is-doubted"

      - alert: HotkvStoreFailing
        expr: hotkv_store_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "hotkvd on {{ $labels.instance }} cannot write its store, so a restart would lose usage."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#the-store-cannot-be-written"

      - alert: HotkvStoreSlow
        expr: hotkv_store_oldest_unsaved_seconds > 1 and hotkv_store_healthy == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is {{ $value | humanizeDuration }} behind."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#the-disk-is-slow"

      - alert: HotkvClusterFailing
        expr: hotkv_cluster_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "hotkvd on {{ $labels.instance }} cannot use all of its cluster. Its log says why."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#the-cluster-is-away"

      - alert: HotkvClusterLostLimiters
        expr: increase(hotkv_cluster_lost_limiters_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The cluster behind {{ $labels.instance }} has lost limiters, with their usage and overrides."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#the-cluster-has-lost-limiters"

      - alert: HotkvClusterMayEvict
        expr: hotkv_troubles{kind="eviction"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A server behind {{ $labels.instance }} has a maxmemory-policy that evicts whole limiters."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#the-cluster-has-lost-limiters"

      - alert: HotkvRefusingNewKeys
        expr: increase(hotkv_errors_total{kind="OOM"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "hotkvd on {{ $labels.instance }} refuses new keys: max_memory or a limiter's max_keys is reached."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#new-keys-are-refused"

      # With a max_disk, memory is meant to be nine tenths full.
      - alert: HotkvMemoryNearCap
        expr: >
          hotkv_memory_bytes / hotkv_memory_max_bytes > 0.97
          or (hotkv_memory_bytes / hotkv_memory_max_bytes > 0.85 unless hotkv_cold_max_bytes)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "hotkvd on {{ $labels.instance }} uses {{ $value | humanizePercentage }} of max_memory."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#new-keys-are-refused"

      - alert: HotkvDiskNearCap
        expr: hotkv_cold_bytes / hotkv_cold_max_bytes > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "hotkvd on {{ $labels.instance }} uses {{ $value | humanizePercentage }} of max_disk."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#new-keys-are-refused"

      - alert: HotkvColdKeysUnreadable
        expr: increase(hotkv_cold_read_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "hotkvd on {{ $labels.instance }} cannot read some of its cold keys."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#cold-keys-cannot-be-read"

      - alert: HotkvLimiterNearKeyCap
        expr: hotkv_limiter_keys / hotkv_limiter_keys_max > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Limiter {{ $labels.limiter }} tracks {{ $value | humanizePercentage }} of its max_keys."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#new-keys-are-refused"

      - alert: HotkvClientsNearCap
        expr: hotkv_clients / hotkv_clients_max > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.protocol }} max_clients are connected."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#connections-are-refused"

      - alert: HotkvGateNotDeciding
        expr: >-
          sum without (outcome) (rate(hotkv_gate_requests_total{outcome="error"}[2m])) > 0
          or sum without (rule, cause) (rate(hotkv_gate_rule_errors_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Gate {{ $labels.gate }} on {{ $labels.instance }} leaves requests to on_error. The log says why."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#requests-pass-without-a-limit"

      - alert: HotkvEnvoyNotLimited
        expr: >-
          rate(hotkv_errors_total{protocol="grpc"}[2m]) > 0
          or rate(hotkv_envoy_calls_total{outcome="unknown_domain"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Envoy gets no exact answers from {{ $labels.instance }}. The log says why."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#requests-pass-without-a-limit"

      # Envoy also cancels the call of a visitor who has left, so a few are normal.
      - alert: HotkvEnvoyTimingOut
        expr: >-
          rate(hotkv_envoy_cancelled_calls_total[2m])
          > 0.01 * sum without (outcome) (rate(hotkv_envoy_calls_total[2m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Envoy gives up on over 1% of its calls to {{ $labels.instance }}, so no limit applies to them."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#requests-pass-without-a-limit"

      - alert: HotkvReloadFailed
        expr: hotkv_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "hotkvd on {{ $labels.instance }} refused its config file, or a part of it. See its log."
          runbook_url: "http://{{ $labels.instance }}/runbook.html#a-reload-was-refused"
