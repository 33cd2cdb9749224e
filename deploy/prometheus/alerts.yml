groups:
  - name: coversieve
    rules:
      - alert: CoversieveDown
        expr: up{job="coversieve"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot be scraped. Check its process and Prometheus's API key.

      - alert: CoversieveNotReady
        expr: coversieve_catalog_version == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A replica has no catalog to serve. Check its volume and the indexer.

      - alert: CoversieveCatalogBehind
        expr: coversieve_catalog_behind > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The newest commit cannot be opened. Run coversieve verify.

      - alert: CoversieveErrors
        expr: >-
          sum(rate(coversieve_requests_total{route=~"/v1/.*", status="500"}[5m]))
          / sum(rate(coversieve_requests_total{route=~"/v1/.*"}[5m])) > 0.001
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Requests are failing. The log has each one's request ID and exception.

      - alert: CoversieveShedding
        expr: >-
          sum(rate(coversieve_requests_total{route=~"/v1/.*", status="503", method!~"PUT|PATCH|DELETE"}[5m]))
          / sum(rate(coversieve_requests_total{route=~"/v1/.*"}[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of requests are refused. Add replicas.

      # Writes are also turned away while `index` runs, which is no fault.
      - alert: CoversieveWritesFailing
        expr: sum(rate(coversieve_writes_total{outcome="failed"}[5m])) > 0
        for: 6m
        labels: {severity: critical}
        annotations:
          summary: Writes are failing. The log has the cause; check the volume's space.

      - alert: CoversieveSlow
        expr: >-
          histogram_quantile(0.99,
            sum by (le) (rate(coversieve_request_seconds_bucket{route="/v1/prune"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Prunes are slow. Add replicas, or memory for the page cache.
