global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  # Any one server gives the whole system's figures.
  - job_name: jurat
    authorization: {credentials_file: /run/secrets/metrics_token}
    static_configs:
      - targets: ["api:8000"]
