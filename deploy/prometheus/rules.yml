groups:
  - name: stresswatch
    rules:
      - alert: StresswatchNoWorker
        expr: absent(up{job="workers"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is running. Posts wait in Kafka until its retention ends.

      - alert: StresswatchWorkerNotReady
        expr: stresswatch_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker cannot reach Kafka, Triton or ClickHouse. Its /readyz names the step.

      - alert: StresswatchFeedStalled
        expr: sum(increase(stresswatch_records_total[30m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No post has been read for 30 minutes. Check whatever publishes them.

      - alert: StresswatchLagGrowing
        expr: >-
          sum(stresswatch_lag_messages) > 1000
          and sum(stresswatch_lag_messages) > sum(stresswatch_lag_messages offset 5m)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Posts arrive faster than they are read. Add cores to Triton, or workers.

      - alert: StresswatchMostlyRejects
        expr: >-
          sum(rate(stresswatch_records_total{outcome="rejected"}[10m]))
          / sum(rate(stresswatch_records_total[10m])) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Most messages cannot be read. The view `rejects` says why.

      - alert: StresswatchTrainingFailed
        expr: max(stresswatch_training_failed) == 1
        labels: {severity: warning}
        annotations:
          summary: The latest training failed. The view `training_requests` says why.

      - alert: StresswatchTrainingStuck
        expr: max(stresswatch_training_requests{state=~"waiting|running"}) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: A training request has not finished in six hours. Check the trainer.
