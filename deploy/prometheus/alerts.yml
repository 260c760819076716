groups:
  - name: jurat
    rules:
      - alert: JuratDown
        expr: max(up{job="jurat"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No server answers a scrape.", runbook: "docs/runbook.md#juratdown"}
      - alert: DatabaseDown
        expr: max(jurat_database_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The database does not answer.", runbook: "docs/runbook.md#databasedown"}
      - alert: BrokerDown
        expr: max(jurat_broker_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Redis does not answer.", runbook: "docs/runbook.md#brokerdown"}
      - alert: NoWorkers
        expr: max by (queue) (jurat_backlog_trials) > 0 and max by (queue) (jurat_live_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Work waits, and its queue has no worker.", runbook: "docs/runbook.md#noworkers"}
      - alert: WorkStalled
        expr: max by (queue) (jurat_oldest_wait_seconds) > 300
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Work has gone unattended for five minutes.", runbook: "docs/runbook.md#workstalled"}
      - alert: LeasesExpiring
        expr: max(increase(jurat_expired_leases_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Workers keep dying or freezing.", runbook: "docs/runbook.md#leasesexpiring"}
      - alert: CallsFailing
        expr: >-
          sum by (provider, model) (rate(jurat_calls_total{outcome!~"answered|throttled"}[10m]))
          / sum by (provider, model) (rate(jurat_calls_total[10m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Over a tenth of a model's calls fail.", runbook: "docs/runbook.md#callsfailing"}
      - alert: Throttled
        expr: >-
          sum by (provider, model) (rate(jurat_calls_total{outcome="throttled"}[10m]))
          / sum by (provider, model) (rate(jurat_calls_total[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over a quarter of a model's calls are refused for their rate.", runbook: "docs/runbook.md#throttled"}
      - alert: SandboxKills
        expr: max(rate(jurat_sandbox_kills_total[10m])) / max(rate(jurat_sandbox_rows_total[10m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Generated checks keep being stopped.", runbook: "docs/runbook.md#sandboxkills"}
      - alert: WebhooksLate
        expr: max(jurat_webhook_oldest_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A message has not arrived in a quarter of an hour.", runbook: "docs/runbook.md#webhookslate"}
      - alert: ReportsWaiting
        expr: max(jurat_report_oldest_seconds) > 3 * 86400
        for: 5m
        labels: {severity: info}
        annotations: {summary: "A report has awaited review for three days.", runbook: "docs/runbook.md#reportswaiting"}
