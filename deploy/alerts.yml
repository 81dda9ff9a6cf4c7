groups:
  - name: pinose
    rules:
      - alert: PinoseDown
        expr: up{job="pinose"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: The server cannot be scraped.}
      - alert: PinoseNotReady
        expr: pinose_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "The server is up but takes no work: it is still loading, or its model has stopped."}
      - alert: PinoseErrors
        expr: >
          sum by (instance) (rate(pinose_requests_total{route=~"/detect.*|/v1/.*", status=~"5.."}[5m]))
          / sum by (instance) (rate(pinose_requests_total{route=~"/detect.*|/v1/.*"}[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations: {summary: More than 2% of requests fail.}
      - alert: PinoseOverloaded
        expr: rate(pinose_dropped_total{reason="overloaded"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The queue keeps filling. Add replicas.}
      - alert: PinoseSlowQueue
        expr: >
          histogram_quantile(0.95,
          sum by (instance, le) (rate(pinose_stage_duration_seconds_bucket{stage="queue"}[5m]))) > 2
        for: 10m
        labels: {severity: warning}
        annotations: {summary: One item in twenty waits over two seconds for the model.}
      - alert: PinoseUnscoredChats
        expr: rate(pinose_unscored_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Chats are reaching users without a verdict.}
