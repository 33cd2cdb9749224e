# promtool test rules alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a healthy service raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="coversieve"}', values: 1x30}
      - {series: coversieve_catalog_version, values: 3x30}
      - {series: coversieve_catalog_behind, values: 0x10 1 1 0x18}
      - {series: 'coversieve_requests_total{route="/v1/prune", status="200"}', values: 0+1000x30}
      - {series: 'coversieve_requests_total{route="/v1/prune", status="404"}', values: 0+500x30}
      - {series: 'coversieve_requests_total{route="/v1/prune", status="500"}', values: 0x30}
      - {series: 'coversieve_requests_total{route="/v1/prune", status="503"}', values: 0+2x30}
      - {series: 'coversieve_requests_total{route="/v1/track", method="PUT", status="503"}', values: 0+99x30}
      - {series: 'coversieve_writes_total{outcome="busy"}', values: 0+99x30}
      - {series: 'coversieve_writes_total{outcome="failed"}', values: 0x8 1x21}
      - {series: 'coversieve_requests_total{route="/readyz", status="503"}', values: 0+99x30}
      - {series: 'coversieve_request_seconds_bucket{route="/v1/prune", le="0.02"}', values: 0+99x30}
      - {series: 'coversieve_request_seconds_bucket{route="/v1/prune", le="+Inf"}', values: 0+99x30}
    alert_rule_test:
      - {alertname: CoversieveDown, eval_time: 12m, exp_alerts: []}
      - {alertname: CoversieveNotReady, eval_time: 12m, exp_alerts: []}
      - {alertname: CoversieveCatalogBehind, eval_time: 12m, exp_alerts: []}
      - {alertname: CoversieveErrors, eval_time: 12m, exp_alerts: []}
      - {alertname: CoversieveShedding, eval_time: 12m, exp_alerts: []}
      - {alertname: CoversieveWritesFailing, eval_time: 12m, exp_alerts: []}
      - {alertname: CoversieveSlow, eval_time: 12m, exp_alerts: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="coversieve"}', values: 0x30}
      - {series: coversieve_catalog_version, values: 0x30}
      - {series: coversieve_catalog_behind, values: 1x30}
      - {series: 'coversieve_requests_total{route="/v1/prune", status="200"}', values: 0+1000x30}
      - {series: 'coversieve_requests_total{route="/v1/match", status="500"}', values: 0+5x30}
      - {series: 'coversieve_requests_total{route="/v1/prune", status="503"}', values: 0+50x30}
      - {series: 'coversieve_writes_total{outcome="failed"}', values: 0+1x30}
      - {series: 'coversieve_request_seconds_bucket{route="/v1/prune", le="0.5"}', values: 0+90x30}
      - {series: 'coversieve_request_seconds_bucket{route="/v1/prune", le="1.0"}', values: 0+99x30}
      - {series: 'coversieve_request_seconds_bucket{route="/v1/prune", le="+Inf"}', values: 0+99x30}
    alert_rule_test:
      - {alertname: CoversieveDown, eval_time: 1m, exp_alerts: []}
      - alertname: CoversieveDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: coversieve}
            exp_annotations:
              summary: A replica cannot be scraped. Check its process and Prometheus's API key.
      - alertname: CoversieveNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A replica has no catalog to serve. Check its volume and the indexer.
      - alertname: CoversieveCatalogBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The newest commit cannot be opened. Run coversieve verify.
      - alertname: CoversieveErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Requests are failing. The log has each one's request ID and exception.
      - alertname: CoversieveShedding
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 1% of requests are refused. Add replicas.
      - alertname: CoversieveWritesFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Writes are failing. The log has the cause; check the volume's space.
      - alertname: CoversieveSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Prunes are slow. Add replicas, or memory for the page cache.
