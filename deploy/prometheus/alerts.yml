groups:
  - name: zero
    rules:
      # In an outage a breaker swings between open (2) and half-open (1). With no
      # calls it rests at half-open, which counts only while its last trip is recent.
      - alert: CircuitBreakerOpen
        expr: |
          count by (job, name) (
            app_circuit_state == 2
            or (app_circuit_state == 1 and increase(app_circuit_open_total[5m]) > 0)
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job }} is refusing its calls to {{ $labels.name }} (replicas: {{ $value }})"

      # Probes and scrapes are left out: they would dilute a quiet app's errors.
      - alert: HighErrorRate
        expr: |
          sum by (job) (rate(app_http_response_count{status=~"5..", path!~"/.well-known/(health|live|startup)|/metrics"}[5m]))
          / sum by (job) (rate(app_http_response_count{path!~"/.well-known/(health|live|startup)|/metrics"}[5m]))
          > 0.05
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job }} answers {{ $value | humanizePercentage }} of requests with a 5xx"

      # This counts attempts, so it shows the failures that retries still hide.
      - alert: HighServiceErrorRate
        expr: |
          sum by (job, name) (rate(app_http_service_response_count{status=~"5..|error"}[5m]))
          / sum by (job, name) (rate(app_http_service_response_count[5m]))
          > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.job }}'s attempts to call {{ $labels.name }} fail"

      # The wait is longer than the window, so that one slow fetch alerts nobody.
      - alert: StaleTokenInUse
        expr: sum by (job, name) (increase(app_http_service_stale_token_total[2m])) > 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} cannot renew its OAuth token for {{ $labels.name }}, and is sending an expired one"

      - alert: HighDatabaseErrorRate
        expr: |
          sum by (job, database) (rate(app_sql_response_count{status="error"}[5m]))
          / sum by (job, database) (rate(app_sql_response_count[5m]))
          > 0.05
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.job }}'s statements on {{ $labels.database }} fail"

      # Seconds waited in each second are the average number that wait.
      - alert: DatabasePoolExhausted
        expr: max by (job, db_name) (rate(go_sql_wait_duration_seconds_total[2m])) > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }}'s statements are waiting for connections to {{ $labels.db_name }}"

      # The wait is longer than the window, so that one restart alerts nobody.
      - alert: WorkerKeepsFailing
        expr: sum by (job, name) (increase(app_worker_failures_total[2m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }}'s worker {{ $labels.name }} keeps failing"

      # Every replica reports the whole group's backlog. A busy group is not stuck.
      - alert: SubscriberStuck
        expr: |
          max by (job, topic, consumer) (app_pubsub_backlog) > 0
          unless sum by (job, topic, consumer) (rate(app_pubsub_subscriber_success_count[5m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job }} handles none of the {{ $value }} messages that wait in {{ $labels.topic }}"

      # The second half counts a letter from before a replica's first scrape, which increase misses.
      - alert: NewDeadLetters
        expr: |
          count by (job, topic, consumer) (
            increase(app_pubsub_dlq_total[15m]) > 0
            or (app_pubsub_dlq_total > 0 unless app_pubsub_dlq_total offset 15m)
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} gave up on messages of {{ $labels.topic }}"
