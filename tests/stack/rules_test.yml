rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: a healthy stack, working off a backlog, raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="workers", instance="a"}', values: 1x60}
      - {series: 'up{job="workers", instance="b"}', values: 0x60}
      - {series: stresswatch_ready, values: 1x20 0 0 1x40}
      - {series: 'stresswatch_records_total{outcome="stored"}', values: 0+600x60}
      - {series: 'stresswatch_records_total{outcome="rejected"}', values: 0+6x60}
      - {series: stresswatch_lag_messages, values: 90000-1000x60}
      - {series: stresswatch_training_failed, values: 0x60}
      - {series: 'stresswatch_training_requests{state="failed"}', values: 1x60}
    promql_expr_test:
      - {expr: 'last_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}

  - name: the feed stalls, and a training fails
    interval: 1m
    input_series:
      - {series: 'up{job="workers"}', values: 1x60}
      - {series: 'stresswatch_records_total{outcome="stored"}', values: 0+600x10 6000x50}
      - {series: stresswatch_training_failed, values: 0x50 1x10}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 45m, exp_samples: []}
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="StresswatchFeedStalled"}', value: 1}
          - {labels: '{alertname="StresswatchTrainingFailed"}', value: 1}

  - name: the lag grows while a worker fails and the rest reject
    interval: 1m
    input_series:
      - {series: 'up{job="workers"}', values: 1x30}
      - {series: stresswatch_ready, values: 0x30}
      - {series: 'stresswatch_records_total{outcome="stored"}', values: 0+1x30}
      - {series: 'stresswatch_records_total{outcome="rejected"}', values: 0+50x30}
      - {series: 'stresswatch_lag_messages{instance="a"}', values: 0+300x30}
      - {series: 'stresswatch_lag_messages{instance="b"}', values: 10x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StresswatchLagGrowing"}', value: 1}
          - {labels: '{alertname="StresswatchMostlyRejects"}', value: 1}
          - {labels: '{alertname="StresswatchWorkerNotReady"}', value: 1}

  - name: nothing runs but a training that never ends
    interval: 1m
    input_series:
      - {series: 'stresswatch_training_requests{state="running"}', values: 1x400}
    promql_expr_test:
      - expr: *firing
        eval_time: 370m
        exp_samples:
          - {labels: '{alertname="StresswatchNoWorker"}', value: 1}
          - {labels: '{alertname="StresswatchTrainingStuck"}', value: 1}
