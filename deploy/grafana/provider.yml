apiVersion: 1
providers:
  - {name: PiNose, type: file, options: {path: /var/lib/grafana/dashboards}}
