global:
  scrape_interval: 2s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tickwise
    file_sd_configs:
      # Relative to this file's copy in $STACK_DIR/prometheus.
      - files: [../targets/*.json]
        refresh_interval: 5s
