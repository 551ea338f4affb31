global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # One job for each app: the rules and the dashboard tell apps apart by it.
  - job_name: example-client
    static_configs:
      - targets: ["localhost:2121"] # METRICS_PORT
