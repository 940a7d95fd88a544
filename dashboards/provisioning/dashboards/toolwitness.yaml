apiVersion: 1
providers:
  - name: toolwitness
    folder: toolwitness
    type: file
    allowUiUpdates: false
    options:
      path: /etc/grafana/dashboards
