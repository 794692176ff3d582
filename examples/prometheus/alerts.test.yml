# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: lakebinder_crawls_total{job="lake",state="failed"}
        values: 0+0x20 1+0x40
      - series: lakebinder_table_changes_total{job="lake",action="update"}
        values: 0+20x400 8500+500x10
      - series: lakebinder_store_up{job="lake"}
        values: 1+0x5 0+0x5
    promql_expr_test:
      - {eval_time: 4m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 10m
        expr: count by (alertname) (ALERTS{alertstate="firing",severity="critical"})
        exp_samples: [{labels: '{alertname="LakebinderStoreDown"}', value: 1}]
      - eval_time: 25m
        expr: count by (alertname) (ALERTS{alertname="LakebinderCrawlerFailed"})
        exp_samples: [{labels: '{alertname="LakebinderCrawlerFailed"}', value: 1}]
      - {eval_time: 400m, expr: ALERTS, exp_samples: []}
      - eval_time: 410m
        expr: count by (alertname) (ALERTS)
        exp_samples: [{labels: '{alertname="LakebinderTableUpdateSurge"}', value: 1}]
