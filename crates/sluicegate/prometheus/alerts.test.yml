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

  - name: refusals and drops that last for three minutes, over all labels, unlike a shorter flood
    interval: 30s
    input_series:
      - { series: 'sluicegate_accepted_total{pool="sick"}', values: 0+800x20 }
      - { series: 'sluicegate_refused_total{pool="sick",task="a",reason="full"}', values: 0+4x20 }
      - { series: 'sluicegate_refused_total{pool="sick",reason="overloaded"}', values: 0+3x20 }
      - { series: 'sluicegate_finished_total{pool="sick",outcome="expired"}', values: 0+3x20 }
      - { series: 'sluicegate_finished_total{pool="sick",outcome="completed"}', values: 0+797x20 }
      - { series: 'sluicegate_accepted_total{pool="well"}', values: 0+800x20 }
      - { series: 'sluicegate_refused_total{pool="well",reason="full"}', values: 0+5000x5 25000x14 }
      - { series: 'sluicegate_finished_total{pool="well",outcome="expired"}', values: 0x20 }
    alert_rule_test:
      - { eval_time: 3m, alertname: PoolShedding }
      - &shedding
        eval_time: 3m30s
        alertname: PoolShedding
        exp_alerts:
          - exp_labels: { pool: sick, severity: critical }
            exp_annotations: { summary: Pool sick refuses or drops over 1% of its tasks. }
      - { <<: *shedding, eval_time: 4m }
      - { <<: *shedding, eval_time: 10m }

  - name: floods that keep coming back, scraped once a minute, until they stop
    interval: 1m
    input_series:
      - { series: 'sluicegate_accepted_total{pool="sick"}', values: 0+800x20 }
      - { series: 'sluicegate_refused_total{pool="sick",reason="full"}', values: 0 90 90 180 180 270 270 360x13 }
      - { series: 'sluicegate_finished_total{pool="sick",outcome="expired"}', values: 0x20 }
    alert_rule_test:
      - { <<: *shedding, eval_time: 8m }
      - { eval_time: 12m, alertname: PoolShedding }

  - name: failures of any kind that last, unlike a few, or a short outage
    interval: 30s
    input_series:
      - { series: 'sluicegate_finished_total{pool="sick",task="a",outcome="failed"}', values: 0+4x20 }
      - { series: 'sluicegate_finished_total{pool="sick",task="b",outcome="timed_out"}', values: 0+4x20 }
      - { series: 'sluicegate_finished_total{pool="sick",outcome="panicked"}', values: 0+4x20 }
      - { series: 'sluicegate_finished_total{pool="sick",outcome="completed"}', values: 0+88x20 }
      - { series: 'sluicegate_finished_total{pool="well",outcome="timed_out"}', values: 0+5x20 }
      - { series: 'sluicegate_finished_total{pool="well",outcome="failed"}', values: 0+900x3 2700x16 }
      - { series: 'sluicegate_finished_total{pool="well",outcome="completed"}', values: 0+95x20 }
    alert_rule_test:
      - { eval_time: 3m, alertname: PoolTasksFailing }
      - &failing
        eval_time: 4m
        alertname: PoolTasksFailing
        exp_alerts:
          - exp_labels: { pool: sick, severity: critical }
            exp_annotations: { summary: "Over 10% of the tasks that pool sick runs fail, panic or time out." }

  - name: rare tasks that all fail, unlike one failure before a quiet time
    interval: 15s
    input_series:
      - { series: 'sluicegate_finished_total{pool="sick",outcome="timed_out"}', values: 0x7 1x7 2x7 3x7 4x7 5x7 }
      - { series: 'sluicegate_finished_total{pool="sick",outcome="completed"}', values: 9x47 }
      - { series: 'sluicegate_finished_total{pool="well",outcome="timed_out"}', values: 0x19 1x27 }
      - { series: 'sluicegate_finished_total{pool="well",outcome="completed"}', values: 9x47 }
    alert_rule_test:
      - { <<: *failing, eval_time: 6m }
      - { <<: *failing, eval_time: 10m }

  - name: many callers who leave, unlike the usual few
    interval: 30s
    input_series:
      - { series: 'sluicegate_accepted_total{pool="sick"}', values: 0+100x20 }
      - { series: 'sluicegate_abandoned_total{pool="sick",task="a"}', values: 0+6x20 }
      - { series: 'sluicegate_abandoned_total{pool="sick"}', values: 0+6x20 }
      - { series: 'sluicegate_accepted_total{pool="well"}', values: 0+100x20 }
      - { series: 'sluicegate_abandoned_total{pool="well"}', values: 0+5x20 }
    alert_rule_test:
      - { eval_time: 3m, alertname: PoolCallersLeaving }
      - eval_time: 4m
        alertname: PoolCallersLeaving
        exp_alerts:
          - exp_labels: { pool: sick, severity: critical }
            exp_annotations: { summary: Over 10% of the callers of pool sick leave before their answer. }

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
            exp_annotations: { summary: "Pool sick has stuck tasks: 2." }
      - { eval_time: 4m, alertname: PoolTaskStuck }

  - name: a new panic, unlike an old one or one from before a gap in the scrapes
    interval: 1m
    input_series:
      - { series: 'sluicegate_finished_total{pool="sick",task="a",outcome="panicked"}', values: 0x17 1x10 }
      - { series: 'sluicegate_finished_total{pool="well",outcome="panicked"}', values: 7x28 }
      - { series: 'sluicegate_finished_total{pool="well",task="a",outcome="panicked"}', values: 7x5 _x12 7x10 }
    alert_rule_test: &panic
      - eval_time: 20m
        alertname: PoolTasksPanic
        exp_alerts:
          - exp_labels: { pool: sick, task: a, outcome: panicked, severity: warning }
            exp_annotations: { summary: Tasks of pool sick panic. }
      - { eval_time: 26m, alertname: PoolTasksPanic }

  - name: a panic in a label's first task
    interval: 1m
    input_series:
      - { series: 'sluicegate_finished_total{pool="sick",task="a",outcome="panicked"}', values: _x18 1x10 }
      - { series: 'sluicegate_finished_total{pool="well",task="a",outcome="panicked"}', values: _x18 0x10 }
    alert_rule_test: *panic

  - name: the same panic again, straight after a restart
    interval: 1m
    input_series:
      - { series: 'sluicegate_accepted_total{pool="sick"}', values: 500x17 1x10 }
      - { series: 'sluicegate_finished_total{pool="sick",task="a",outcome="panicked"}', values: 1x28 }
    alert_rule_test: *panic
