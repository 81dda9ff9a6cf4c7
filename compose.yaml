# PiNose on :8000, Prometheus on :9090 and Grafana on :3000, all on loopback.
# For a GPU, set DEVICE to gpu and add `gpus: all` to the first service.
services:
  pinose:
    build: {context: ., args: {DEVICE: cpu}}
    environment:
      - PINOSE_API_KEY=${PINOSE_API_KEY:?Set it to the key that callers must send}
      - PINOSE_PROBE
      - PINOSE_UPSTREAM
      - PINOSE_UPSTREAM_API_KEY
      - PINOSE_RELAY_ROUTE
      - PINOSE_CORS_ORIGIN
      - PINOSE_THRESHOLD
      - PINOSE_ON_FLAG
      - PINOSE_ON_ERROR
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["models:/models"]
    stop_grace_period: 35s  # Longer than --drain-timeout.
    restart: unless-stopped
  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/alerts.yml:/etc/prometheus/alerts.yml:ro
  grafana:
    image: grafana/grafana:12.1.0
    environment:
      - GF_ANALYTICS_REPORTING_ENABLED=false
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/pinose.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/pinose.yml:ro
      - ./deploy/grafana/dashboard.json:/var/lib/grafana/dashboards/pinose.json:ro
volumes:
  models:
