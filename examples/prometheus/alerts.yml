# Alert rules for lakebinder's /metrics. Each node counts what it did, so the rules add the nodes up.
groups:
  - name: lakebinder
    rules:
      - alert: LakebinderCrawlerFailed
        expr: sum by (job) (increase(lakebinder_crawls_total{state="failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A crawl failed. `aws glue get-crawlers` says which, and why.
      - alert: LakebinderTableUpdateSurge
        # Five times the rate of the six hours before, and more than 100 in ten minutes.
        expr: |
          sum by (job) (increase(lakebinder_table_changes_total{action="update"}[10m])) > 100
          unless
          sum by (job) (rate(lakebinder_table_changes_total{action="update"}[10m]))
            <= 5 * sum by (job) (rate(lakebinder_table_changes_total{action="update"}[6h] offset 10m))
        labels: {severity: warning}
        annotations:
          summary: Tables are updated far more than usual. `lakebinder audit --changes` says by whom.
      - alert: LakebinderStoreDown
        expr: lakebinder_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A node cannot reach its store.
