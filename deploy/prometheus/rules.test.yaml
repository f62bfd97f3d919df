# promtool test rules deploy/prometheus/rules.test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: one healthy replica of two is silence, even with an old dead letter and expired logs
    interval: 1m
    input_series:
      - {series: 'up{job="stackwatch", instance="a"}', values: 1+0x30}
      - {series: 'up{job="stackwatch", instance="b"}', values: 0+0x30}
      - {series: stackwatch_redis_up, values: 1+0x30}
      - {series: stackwatch_redis_usable, values: 1+0x30}
      - {series: stackwatch_lost_watches, values: 0+0x30}
      - {series: stackwatch_data_since_seconds, values: 100+0x30}
      - {series: stackwatch_watches, values: 5+0x10 0+0x20}
      - {series: stackwatch_poll_lag_seconds, values: 5+0x30}
      - {series: stackwatch_blind_watches, values: 0+0x30}
      - {series: 'stackwatch_github_requests_total{status="304"}', values: 0+10x30}
      - {series: 'stackwatch_github_requests_total{status="410"}', values: 0+50x30}
      - {series: stackwatch_github_quota_remaining, values: 4000+0x30}
      - {series: stackwatch_outbox_age_seconds, values: 2+0x30}
      - {series: stackwatch_dead_letters, values: 3+0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: each kind of blindness fires
    interval: 1m
    input_series:
      - {series: 'up{job="stackwatch"}', values: 0+0x30}
      - {series: stackwatch_redis_up, values: 0+0x30}
      - {series: stackwatch_redis_usable, values: 0+0x30}
      - {series: stackwatch_lost_watches, values: 4+0x30}
      - {series: stackwatch_poll_lag_seconds, values: 0+60x30}
      - {series: stackwatch_blind_watches, values: 2+0x30}
      - {series: 'stackwatch_github_requests_total{status="401"}', values: 0+10x30}
      - {series: stackwatch_github_quota_remaining, values: 0+0x30}
      - {series: stackwatch_outbox_age_seconds, values: 0+60x30}
      - {series: stackwatch_dead_letters, values: 0+0x10 1+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StackwatchDown"}', value: 1}
          - {labels: '{alertname="StackwatchRedisDown"}', value: 1}
          - {labels: '{alertname="StackwatchRedisEmptied"}', value: 1}
          - {labels: '{alertname="StackwatchPollingLate"}', value: 1}
          - {labels: '{alertname="StackwatchBlind"}', value: 1}
          - {labels: '{alertname="StackwatchGitHubFailing"}', value: 1}
          - {labels: '{alertname="StackwatchQuotaLow"}', value: 1}
          - {labels: '{alertname="StackwatchOutboxStuck"}', value: 1}
          - {labels: '{alertname="StackwatchDeadLetters"}', value: 1}

  - name: a Redis that answers is still found out when it is full, or was emptied while the bot was down
    interval: 1m
    input_series:
      - {series: 'up{job="stackwatch"}', values: 1+0x30}
      - {series: stackwatch_redis_up, values: 1+0x30}
      - {series: stackwatch_redis_usable, values: 0+0x27 1 0 0}
      - {series: stackwatch_lost_watches, values: 0+0x30}
      - {series: stackwatch_data_since_seconds, values: 100+0x10 700+0x20}
      - {series: stackwatch_watches, values: 5+0x10 1+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StackwatchRedisUnusable"}', value: 1}
          - {labels: '{alertname="StackwatchRedisEmptied"}', value: 1}

  - name: an import ends the alert of an emptied Redis, even if the backup is a few watches short
    interval: 1m
    input_series:
      - {series: 'up{job="stackwatch"}', values: 1+0x30}
      - {series: stackwatch_lost_watches, values: 0+0x10 5+0x9 0+0x9}
      - {series: stackwatch_data_since_seconds, values: 100+0x10 700+0x9 100+0x9}
      - {series: stackwatch_watches, values: 5+0x10 0+0x9 4+0x9}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 15m
        exp_samples: [{labels: '{alertname="StackwatchRedisEmptied"}', value: 1}]
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: a start while Redis is away, and an unwatch later on, is no loss
    interval: 1m
    input_series:
      - {series: 'up{job="stackwatch"}', values: 1+0x30}
      - {series: stackwatch_data_since_seconds, values: NaN NaN 100+0x28}
      - {series: stackwatch_watches, values: 0 0 5+0x10 4+0x17}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
