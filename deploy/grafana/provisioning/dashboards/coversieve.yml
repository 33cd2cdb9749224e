apiVersion: 1
providers:
  - name: coversieve
    type: file
    options:
      path: /etc/grafana/dashboards
