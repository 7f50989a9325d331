# Alert rules for pools exported by sluicegate::prometheus. Each keeps the target's own labels.
groups:
  - name: sluicegate
    rules:
      - alert: PoolUnderPressure
        expr: avg_over_time(sluicegate_queued_tasks[2m]) > 0.5 * avg_over_time(sluicegate_queue_limit[2m])
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The queue of pool {{ $labels.pool }} stays more than half full."

      - alert: PoolShedding
        expr: |
          (
              sum without (task, reason) (rate(sluicegate_refused_total{reason=~"full|overloaded"}[2m]))
            + sum without (task, outcome) (rate(sluicegate_finished_total{outcome=~"discarded|evicted|expired"}[2m]))
          ) / (
              rate(sluicegate_accepted_total[2m])
            + sum without (task, reason) (rate(sluicegate_refused_total[2m]))
          ) > 0.01
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "Pool {{ $labels.pool }} refuses or drops {{ $value | humanizePercentage }} of its tasks."

      - alert: PoolTaskStuck
        expr: sluicegate_stuck_tasks > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Stuck tasks hold {{ $value }} of the threads of pool {{ $labels.pool }}."

      - alert: PoolTasksPanic
        expr: increase(sluicegate_finished_total{outcome="panicked"}[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Tasks of pool {{ $labels.pool }} panic."
