global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: workers
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464}
  - job_name: triton
    static_configs:
      - targets: ["triton:8002"]
