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
        annotations: {summary: "The server is up but takes no work: it is still loading."}
      - alert: PinoseErrors
        expr: >
          sum by (instance) (rate(pinose_requests_total{route=~"/detect.*|/v1/.*|/beta/.*", status=~"5.."}[5m]))
          / sum by (instance) (rate(pinose_requests_total{route=~"/detect.*|/v1/.*|/beta/.*"}[5m])) > 0.02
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
        annotations: {summary: "Chats of {{ $labels.policy }} are getting no verdict."}
      - alert: PinoseManyFlags
        expr: >
          sum by (instance, policy) (rate(pinose_verdicts_total{verdict="likely_false"}[15m]))
          / sum by (instance, policy) (rate(pinose_verdicts_total[15m])) > 0.4
          and sum by (instance, policy) (increase(pinose_verdicts_total[15m])) >= 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 40% of the answers of {{ $labels.policy }} are flagged: its model, documents or traffic changed."
      - alert: PinoseManyBlocks
        expr: >
          sum by (instance, policy) (rate(pinose_actions_total{action="block"}[15m]))
          / sum by (instance, policy) (rate(pinose_actions_total[15m])) > 0.25
          and sum by (instance, policy) (increase(pinose_actions_total[15m])) >= 20
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Over a quarter of the answers of {{ $labels.policy }} are withheld from users."}
      - alert: PinoseSecondOpinionFailing
        expr: >
          sum by (instance) (rate(pinose_second_opinion_calls_total{outcome!="ok"}[5m]))
          / sum by (instance) (rate(pinose_second_opinion_calls_total[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Most calls for a second opinion fail or are late.}
      - alert: PinoseAuditRowsLost
        expr: increase(pinose_audit_rows_total{outcome="lost"}[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: The audit log cannot be written. Check its disk.}
