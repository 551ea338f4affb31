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
