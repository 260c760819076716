apiVersion: 1
providers:
  - {name: jurat, type: file, options: {path: /etc/grafana/provisioning/dashboards}}
