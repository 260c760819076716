# Each alert is silent at first, and fires once things have gone wrong.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="jurat"}', values: 1+0x20 0+0x30}
    alert_rule_test:
      - {alertname: JuratDown, eval_time: 19m}
      - alertname: JuratDown
        eval_time: 48m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No server answers a scrape.", runbook: "docs/runbook.md#juratdown"}
  - interval: 1m
    input_series:
      - {series: 'jurat_database_up', values: 1+0x20 0+0x30}
    alert_rule_test:
      - {alertname: DatabaseDown, eval_time: 19m}
      - alertname: DatabaseDown
        eval_time: 48m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The database does not answer.", runbook: "docs/runbook.md#databasedown"}
  - interval: 1m
    input_series:
      - {series: 'jurat_broker_up', values: 1+0x20 0+0x30}
    alert_rule_test:
      - {alertname: BrokerDown, eval_time: 19m}
      - alertname: BrokerDown
        eval_time: 48m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Redis does not answer.", runbook: "docs/runbook.md#brokerdown"}
  - interval: 1m
    input_series:
      - {series: 'jurat_backlog_trials{queue="runs"}', values: 0+0x20 5+0x30}
      - {series: 'jurat_live_workers{queue="runs"}', values: 0+0x50}
    alert_rule_test:
      - {alertname: NoWorkers, eval_time: 19m}
      - alertname: NoWorkers
        eval_time: 48m
        exp_alerts:
          - exp_labels: {severity: critical, queue: runs}
            exp_annotations: {summary: "Work waits, and its queue has no worker.", runbook: "docs/runbook.md#noworkers"}
  - interval: 1m
    input_series:
      - {series: 'jurat_oldest_wait_seconds{queue="sandbox"}', values: 9+0x20 60+60x30}
    alert_rule_test:
      - {alertname: WorkStalled, eval_time: 19m}
      - alertname: WorkStalled
        eval_time: 48m
        exp_alerts:
          - exp_labels: {severity: warning, queue: sandbox}
            exp_annotations: {summary: "Work has gone unattended for five minutes.", runbook: "docs/runbook.md#workstalled"}
  - interval: 1m
    input_series:
      - {series: 'jurat_expired_leases_total', values: 0+0x3 90+0x17 91+1x30}
    alert_rule_test:
      - {alertname: LeasesExpiring, eval_time: 19m}
      - alertname: LeasesExpiring
        eval_time: 48m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Workers keep dying or freezing.", runbook: "docs/runbook.md#leasesexpiring"}
  - interval: 1m
    input_series:
      - {series: 'jurat_calls_total{provider="p",model="m",outcome="answered"}', values: 0+100x50}
      - {series: 'jurat_calls_total{provider="p",model="m",outcome="throttled"}', values: 0+50x50}
      - {series: 'jurat_calls_total{provider="p",model="m",outcome="timeout"}', values: 0+1x20 100+80x30}
    alert_rule_test:
      - {alertname: CallsFailing, eval_time: 19m}
      - alertname: CallsFailing
        eval_time: 48m
        exp_alerts:
          - exp_labels: {severity: warning, provider: p, model: m}
            exp_annotations: {summary: "Over a tenth of a model's calls fail.", runbook: "docs/runbook.md#callsfailing"}
  - interval: 1m
    input_series:
      - {series: 'jurat_calls_total{provider="p",model="m",outcome="answered"}', values: 0+100x50}
      - {series: 'jurat_calls_total{provider="p",model="m",outcome="throttled"}', values: 0+5x20 200+100x30}
    alert_rule_test:
      - {alertname: Throttled, eval_time: 19m}
      - alertname: Throttled
        eval_time: 48m
        exp_alerts:
          - exp_labels: {severity: warning, provider: p, model: m}
            exp_annotations: {summary: "Over a quarter of a model's calls are refused for their rate.", runbook: "docs/runbook.md#throttled"}
  - interval: 1m
    input_series:
      - {series: 'jurat_sandbox_rows_total', values: 0+100x50}
      - {series: 'jurat_sandbox_kills_total', values: 0+1x20 40+20x30}
    alert_rule_test:
      - {alertname: SandboxKills, eval_time: 19m}
      - alertname: SandboxKills
        eval_time: 48m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Generated checks keep being stopped.", runbook: "docs/runbook.md#sandboxkills"}
  - interval: 1m
    input_series:
      - {series: 'jurat_webhook_oldest_seconds', values: 5+0x20 60+60x30}
    alert_rule_test:
      - {alertname: WebhooksLate, eval_time: 19m}
      - alertname: WebhooksLate
        eval_time: 48m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A message has not arrived in a quarter of an hour.", runbook: "docs/runbook.md#webhookslate"}
  - interval: 1m
    input_series:
      - {series: 'jurat_report_oldest_seconds', values: 258000+60x50}
    alert_rule_test:
      - {alertname: ReportsWaiting, eval_time: 19m}
      - alertname: ReportsWaiting
        eval_time: 48m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "A report has awaited review for three days.", runbook: "docs/runbook.md#reportswaiting"}
