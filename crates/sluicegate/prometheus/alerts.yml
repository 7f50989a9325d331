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

      # The next three count the 15 s steps in which a share was high. `rate` with `for` would not
      # measure how long that lasted, since a burst stays in the rate's window after it has ended.
      - alert: PoolShedding
        expr: |
          count_over_time((
            (
                sum without (task, reason) (irate(sluicegate_refused_total{reason=~"full|overloaded"}[3m]))
              + sum without (task, outcome) (irate(sluicegate_finished_total{outcome=~"discarded|evicted|expired"}[3m]))
            ) / (
                irate(sluicegate_accepted_total[3m])
              + sum without (task, reason) (irate(sluicegate_refused_total[3m]))
            ) > 0.01
          )[10m:15s]) > 3 * 60 / 15
        labels:
          severity: critical
        annotations:
          summary: "Pool {{ $labels.pool }} refuses or drops over 1% of its tasks."

      # Where tasks are rare, few steps have one. So this also fires if failures go on and nothing completes.
      - alert: PoolTasksFailing
        expr: |
          count_over_time((
              sum without (task, outcome) (irate(sluicegate_finished_total{outcome=~"failed|panicked|timed_out"}[3m]))
            / sum without (task, outcome) (irate(sluicegate_finished_total{outcome=~"failed|panicked|timed_out|completed"}[3m]))
            > 0.1
          )[10m:15s]) > 3 * 60 / 15
          or (
                sum without (task, outcome) (increase(sluicegate_finished_total{outcome=~"failed|panicked|timed_out"}[3m])) > 0
            and sum without (task, outcome) (increase(sluicegate_finished_total{outcome=~"failed|panicked|timed_out"}[3m] offset 3m)) > 0
            and sum without (task, outcome) (increase(sluicegate_finished_total{outcome="completed"}[6m])) == 0
          )
        labels:
          severity: critical
        annotations:
          summary: "Over 10% of the tasks that pool {{ $labels.pool }} runs fail, panic or time out."

      - alert: PoolCallersLeaving
        expr: |
          count_over_time((
            sum without (task) (irate(sluicegate_abandoned_total[3m])) / irate(sluicegate_accepted_total[3m]) > 0.1
          )[10m:15s]) > 3 * 60 / 15
        labels:
          severity: critical
        annotations:
          summary: "Over 10% of the callers of pool {{ $labels.pool }} leave before their answer."

      - alert: PoolTaskStuck
        expr: sluicegate_stuck_tasks > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Pool {{ $labels.pool }} has stuck tasks: {{ $value }}."

      # A label's series appears with its first task, so if that panics, `increase` sees no rise.
      # This asks for a count that is new or has changed, or that a restart has counted afresh.
      - alert: PoolTasksPanic
        expr: |
          sluicegate_finished_total{outcome="panicked"} > 0
          unless (
            sluicegate_finished_total{outcome="panicked"}
              == last_over_time(sluicegate_finished_total{outcome="panicked"}[1h] offset 5m)
            unless ignoring (task, outcome) resets(sluicegate_accepted_total[5m]) > 0
          )
        labels:
          severity: warning
        annotations:
          summary: "Tasks of pool {{ $labels.pool }} panic."
