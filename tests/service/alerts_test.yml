# For promtool: each alert fires for the sick instance, and none for the healthy one.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="pinose", instance="sick"}', values: 0x20}
      - {series: 'up{job="pinose", instance="well"}', values: 1x20}
      - {series: 'pinose_ready{instance="sick"}', values: 0x20}
      - {series: 'pinose_ready{instance="well"}', values: 1x20}
      - {series: 'pinose_requests_total{instance="sick", route="/detect", status="500"}', values: 0+5x20}
      - {series: 'pinose_requests_total{instance="sick", route="/detect", status="200"}', values: 0+95x20}
      - {series: 'pinose_requests_total{instance="well", route="/detect", status="500"}', values: 0+1x20}
      - {series: 'pinose_requests_total{instance="well", route="/detect", status="200"}', values: 0+99x20}
      - {series: 'pinose_dropped_total{instance="sick", reason="overloaded"}', values: 0+1x20}
      - {series: 'pinose_dropped_total{instance="well", reason="overloaded"}', values: 3x20}
      - {series: 'pinose_stage_duration_seconds_bucket{instance="sick", stage="queue", le="5.0"}', values: 0+9x20}
      - {series: 'pinose_stage_duration_seconds_bucket{instance="sick", stage="queue", le="+Inf"}', values: 0+9x20}
      - {series: 'pinose_stage_duration_seconds_bucket{instance="well", stage="queue", le="0.5"}', values: 0+9x20}
      - {series: 'pinose_stage_duration_seconds_bucket{instance="well", stage="queue", le="+Inf"}', values: 0+9x20}
      - {series: 'pinose_unscored_total{instance="sick", policy="support"}', values: 0+1x20}
      - {series: 'pinose_unscored_total{instance="well", policy="support"}', values: 0x20}
      - {series: 'pinose_verdicts_total{instance="sick", policy="support", verdict="likely_false"}', values: 0+9x20}
      - {series: 'pinose_verdicts_total{instance="sick", policy="support", verdict="likely_true"}', values: 0+1x20}
      - {series: 'pinose_verdicts_total{instance="well", policy="support", verdict="likely_false"}', values: 0+1x20}
      - {series: 'pinose_verdicts_total{instance="well", policy="support", verdict="likely_true"}', values: 0+9x20}
      - {series: 'pinose_actions_total{instance="sick", policy="support", action="block"}', values: 0+9x20}
      - {series: 'pinose_actions_total{instance="sick", policy="support", action="allow"}', values: 0+1x20}
      - {series: 'pinose_actions_total{instance="well", policy="support", action="block"}', values: 0+1x20}
      - {series: 'pinose_actions_total{instance="well", policy="support", action="allow"}', values: 0+9x20}
      # A busy, healthy application must not hide the other.
      - {series: 'pinose_verdicts_total{instance="sick", policy="search", verdict="likely_true"}', values: 0+900x20}
      - {series: 'pinose_actions_total{instance="sick", policy="search", action="allow"}', values: 0+900x20}
      - {series: 'pinose_second_opinion_calls_total{instance="sick", outcome="late"}', values: 0+9x20}
      - {series: 'pinose_second_opinion_calls_total{instance="sick", outcome="ok"}', values: 0+1x20}
      - {series: 'pinose_second_opinion_calls_total{instance="well", outcome="late"}', values: 0+1x20}
      - {series: 'pinose_second_opinion_calls_total{instance="well", outcome="ok"}', values: 0+9x20}
      - {series: 'pinose_audit_rows_total{instance="sick", outcome="lost"}', values: 0+1x20}
      - {series: 'pinose_audit_rows_total{instance="well", outcome="lost"}', values: 0x20}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{instance="sick"}', value: 10}
      - expr: count by (policy) (ALERTS{alertstate="firing", policy!=""})
        eval_time: 15m
        exp_samples:
          - {labels: '{policy="support"}', value: 3}
