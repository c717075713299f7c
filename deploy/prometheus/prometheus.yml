global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # One job a pool. The alerts expect its name to start with "drover".
  - job_name: drover
    # The name has an address for each worker: Compose's service, or on Kubernetes drover.drover.svc.cluster.local.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
        refresh_interval: 10s
