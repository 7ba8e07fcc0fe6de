global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tickwise
    authorization:
      credentials_file: /run/secrets/token
    # A name stands for every container of a scaled role.
    dns_sd_configs:
      - { names: [streamer, learner, pricer, serve], type: A, port: 8000, refresh_interval: 10s }
    relabel_configs:
      - source_labels: [__meta_dns_name, __address__]
        separator: "@"
        target_label: instance
