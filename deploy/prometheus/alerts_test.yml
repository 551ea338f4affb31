# promtool test rules deploy/prometheus/alerts_test.yml
rule_files:
  - alerts.yml
evaluation_interval: 30s

tests:
  - name: an outage alerts through the half-open trials, until the breaker closes
    interval: 30s
    input_series:
      - series: app_circuit_state{job="shop", instance="a", name="stock"}
        values: 0 0 2 1 2 1 2 0 0
      - series: app_circuit_open_total{job="shop", instance="a", name="stock"}
        values: 0 0 1 1 2 2 3 3 3
      - series: app_circuit_state{job="shop", instance="b", name="stock"}
        values: 0x8
    alert_rule_test:
      - {alertname: CircuitBreakerOpen, eval_time: 1m30s}
      - alertname: CircuitBreakerOpen
        eval_time: 2m30s
        exp_alerts: &breaker
          - exp_labels: {job: shop, name: stock, severity: critical}
            exp_annotations: {summary: "shop is refusing its calls to stock (replicas: 1)"}
      - {alertname: CircuitBreakerOpen, eval_time: 3m30s}

  - name: a breaker that rests half-open for want of calls stops alerting
    interval: 1m
    input_series:
      - series: app_circuit_state{job="shop", name="stock"}
        values: 0 2 1x10
      - series: app_circuit_open_total{job="shop", name="stock"}
        values: 0 1x11
    alert_rule_test:
      - {alertname: CircuitBreakerOpen, eval_time: 3m, exp_alerts: *breaker}
      - {alertname: CircuitBreakerOpen, eval_time: 8m}

  - name: only a 5xx is an error, and probes count neither way
    interval: 1m
    input_series:
      - series: app_http_response_count{job="shop", path="/cart", status="200"}
        values: 0+54x15
      - series: app_http_response_count{job="shop", path="/cart", status="502"}
        values: 0+6x15
      - series: app_http_response_count{job="shop", path="/.well-known/live", status="200"}
        values: 0+600x15
      - series: app_http_response_count{job="blog", path="/posts", status="404"}
        values: 0+59x15
      - series: app_http_response_count{job="blog", path="/posts", status="500"}
        values: 0+1x15
      - series: app_http_response_count{job="blog", path="/.well-known/health", status="503"}
        values: 0+60x15
    alert_rule_test:
      - {alertname: HighErrorRate, eval_time: 4m}
      - alertname: HighErrorRate
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: shop, severity: critical}
            exp_annotations: {summary: shop answers 10% of requests with a 5xx}

  - name: attempts with no reply fail, and cancelled ones do not
    interval: 1m
    input_series:
      - series: app_http_service_response_count{job="shop", name="stock", status="200"}
        values: 0+48x15
      - series: app_http_service_response_count{job="shop", name="stock", status="503"}
        values: 0+6x15
      - series: app_http_service_response_count{job="shop", name="stock", status="error"}
        values: 0+6x15
      - series: app_http_service_response_count{job="shop", name="search", status="499"}
        values: 0+60x15
    alert_rule_test:
      - {alertname: HighServiceErrorRate, eval_time: 9m}
      - alertname: HighServiceErrorRate
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: shop, name: stock, severity: warning}
            exp_annotations: {summary: "20% of shop's attempts to call stock fail"}

  - name: an expired token alerts while it stays in use, but not after one slow fetch
    interval: 30s
    input_series:
      - series: app_http_service_stale_token_total{job="shop", name="stock"}
        values: 0+5x10 50x10
      - series: app_http_service_stale_token_total{job="shop", name="search"}
        values: 0 3x20
    alert_rule_test:
      - {alertname: StaleTokenInUse, eval_time: 2m}
      - alertname: StaleTokenInUse
        eval_time: 3m30s
        exp_alerts:
          - exp_labels: {job: shop, name: stock, severity: warning}
            exp_annotations: {summary: "shop cannot renew its OAuth token for stock, and is sending an expired one"}
      - {alertname: StaleTokenInUse, eval_time: 8m}

  - name: a database alerts when over a twentieth of its statements fail
    interval: 1m
    input_series:
      - {series: 'app_sql_response_count{job="shop", database="sql", status="ok"}', values: 0+90x15}
      - {series: 'app_sql_response_count{job="shop", database="sql", status="error"}', values: 0+10x15}
      - {series: 'app_sql_response_count{job="shop", database="sql-reports", status="ok"}', values: 0+99x15}
      - {series: 'app_sql_response_count{job="shop", database="sql-reports", status="error"}', values: 0+1x15}
    alert_rule_test:
      - {alertname: HighDatabaseErrorRate, eval_time: 4m}
      - alertname: HighDatabaseErrorRate
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: shop, database: sql, severity: critical}
            exp_annotations: {summary: "10% of shop's statements on sql fail"}

  - name: a pool alerts when statements queue on any replica, but not for short waits
    interval: 30s
    input_series:
      - {series: 'go_sql_wait_duration_seconds_total{job="shop", instance="a", db_name="sql"}', values: 0+90x20}
      - {series: 'go_sql_wait_duration_seconds_total{job="shop", instance="b", db_name="sql"}', values: 0x20}
      - {series: 'go_sql_wait_duration_seconds_total{job="shop", instance="a", db_name="sql-reports"}', values: 0+3x20}
    alert_rule_test:
      - alertname: DatabasePoolExhausted
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: shop, db_name: sql, severity: warning}
            exp_annotations: {summary: "shop's statements are waiting for connections to sql"}

  - name: a worker alerts while it keeps failing, but not after one restart
    interval: 30s
    input_series:
      - {series: 'app_worker_failures_total{job="shop", name="indexer"}', values: 0+1x14 14x10}
      - {series: 'app_worker_failures_total{job="shop", name="mailer"}', values: 0 1x24}
    alert_rule_test:
      - alertname: WorkerKeepsFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: shop, name: indexer, severity: warning}
            exp_annotations: {summary: "shop's worker indexer keeps failing"}
      - {alertname: WorkerKeepsFailing, eval_time: 11m}

  - name: a backlog alerts only while nothing is handled, and counts once for all replicas
    interval: 1m
    input_series:
      - {series: 'app_pubsub_backlog{job="shop", instance="a", topic="charge", consumer="shop"}', values: 7+0x15}
      - {series: 'app_pubsub_backlog{job="shop", instance="b", topic="charge", consumer="shop"}', values: 7+0x15}
      - {series: 'app_pubsub_subscriber_success_count{job="shop", instance="a", topic="charge", consumer="shop"}', values: 3+0x15}
      - {series: 'app_pubsub_backlog{job="shop", instance="a", topic="paid", consumer="shop"}', values: 50+0x15}
      - {series: 'app_pubsub_subscriber_success_count{job="shop", instance="a", topic="paid", consumer="shop"}', values: 0+60x15}
      - {series: 'app_pubsub_backlog{job="shop", instance="a", topic="idle", consumer="shop"}', values: 0x15}
    alert_rule_test:
      - alertname: SubscriberStuck
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: shop, topic: charge, consumer: shop, severity: critical}
            exp_annotations: {summary: "shop handles none of the 7 messages that wait in charge"}

  - name: one dead letter alerts for a while, even from before a replica's first scrape
    interval: 1m
    input_series:
      - {series: 'app_pubsub_dlq_total{job="shop", instance="a", topic="charge", consumer="shop"}', values: 0 0 1+0x70}
      - {series: 'app_pubsub_dlq_total{job="shop", instance="b", topic="charge", consumer="shop"}', values: _x30 1+0x40}
    alert_rule_test:
      - {alertname: NewDeadLetters, eval_time: 1m}
      - alertname: NewDeadLetters
        eval_time: 3m
        exp_alerts: &letters
          - exp_labels: {job: shop, topic: charge, consumer: shop, severity: warning}
            exp_annotations: {summary: "shop gave up on messages of charge"}
      - {alertname: NewDeadLetters, eval_time: 25m}
      - {alertname: NewDeadLetters, eval_time: 35m, exp_alerts: *letters}
      - {alertname: NewDeadLetters, eval_time: 60m}
