# Run with `promtool test rules alerts.test.yml`. In each test, only the pool "sick" may alert.
rule_files:
  - alerts.yml
evaluation_interval: 30s

tests:
  - name: a queue that stays deep, unlike one that spikes
    interval: 30s
    input_series:
      - { series: 'sluicegate_queued_tasks{pool="sick"}', values: 120x20 }
      - { series: 'sluicegate_queue_limit{pool="sick"}', values: 200x20 }
      - { series: 'sluicegate_queued_tasks{pool="well"}', values: 0x8 200 0x10 }
      - { series: 'sluicegate_queue_limit{pool="well"}', values: 200x20 }
    alert_rule_test:
      - { eval_time: 1m, alertname: PoolUnderPressure }
      - eval_time: 5m
        alertname: PoolUnderPressure
        exp_alerts:
          - exp_labels: { pool: sick, severity: warning }
            exp_annotations: { summary: The queue of pool sick stays more than half full. }

  - name: refusals and drops that last, over all labels, unlike one burst
    interval: 30s
    input_series:
      - { series: 'sluicegate_accepted_total{pool="sick"}', values: 0+800x20 }
      - { series: 'sluicegate_refused_total{pool="sick",task="a",reason="full"}', values: 0+150x20 }
      - { series: 'sluicegate_refused_total{pool="sick",reason="overloaded"}', values: 0+50x20 }
      - { series: 'sluicegate_finished_total{pool="sick",outcome="expired"}', values: 0+50x20 }
      - { series: 'sluicegate_finished_total{pool="sick",outcome="completed"}', values: 0+750x20 }
      - { series: 'sluicegate_accepted_total{pool="well"}', values: 0+800x20 }
      - { series: 'sluicegate_refused_total{pool="well",reason="full"}', values: 0x9 500x10 }
      - { series: 'sluicegate_finished_total{pool="well",outcome="expired"}', values: 0x20 }
    alert_rule_test:
      - { eval_time: 2m, alertname: PoolShedding }
      - eval_time: 6m30s
        alertname: PoolShedding
        exp_alerts:
          - exp_labels: { pool: sick, severity: critical }
            exp_annotations: { summary: Pool sick refuses or drops 25% of its tasks. }

  - name: a stuck task, until it ends
    interval: 30s
    input_series:
      - { series: 'sluicegate_stuck_tasks{pool="sick"}', values: 2x5 0x5 }
      - { series: 'sluicegate_stuck_tasks{pool="well"}', values: 0x10 }
    alert_rule_test:
      - eval_time: 2m
        alertname: PoolTaskStuck
        exp_alerts:
          - exp_labels: { pool: sick, severity: warning }
            exp_annotations: { summary: Stuck tasks hold 2 of the threads of pool sick. }
      - { eval_time: 4m, alertname: PoolTaskStuck }

  - name: a new panic, unlike an old one
    interval: 30s
    input_series:
      - { series: 'sluicegate_finished_total{pool="sick",task="a",outcome="panicked"}', values: 0x3 1x5 }
      - { series: 'sluicegate_finished_total{pool="well",outcome="panicked"}', values: 7x8 }
    alert_rule_test:
      - eval_time: 3m
        alertname: PoolTasksPanic
        exp_alerts:
          - exp_labels: { pool: sick, task: a, outcome: panicked, severity: warning }
            exp_annotations: { summary: Tasks of pool sick panic. }
