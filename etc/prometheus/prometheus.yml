rule_files:
  - alerts.yml

scrape_configs:
  # The alert HotkvDown looks for this name.
  - job_name: hotkvd
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9380"]
    # Once hotkvd has users, give one with the read role:
    # basic_auth:
    #   username: prometheus
    #   password_file: hotkv.password
