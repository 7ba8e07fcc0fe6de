apiVersion: 1
providers:
  - name: Tickwise
    folder: Tickwise
    type: file
    options:
      path: /etc/grafana/dashboards
