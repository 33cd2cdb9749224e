# docker compose up --build
#
# The service is then at http://localhost:8000, Prometheus at :9090 and Grafana at :3000.
# Its API key:   docker compose exec coversieve cat /secrets/api-key
# Grafana admin: docker compose exec coversieve cat /secrets/grafana-password
# It only reads, unless you add deploy/compose.writes.yml.

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  secrets:
    <<: *confined
    build: .
    entrypoint: [python, -c]
    command:
      - |
        import pathlib, secrets
        for name in ("api-key", "write-key", "grafana-password"):
            path = pathlib.Path("/secrets", name)
            if not path.exists():
                path.write_text(secrets.token_hex(24))
    volumes: ["secrets:/secrets"]

  indexer:
    <<: *confined
    build: .
    command: [demo, --write, /catalog]
    volumes: ["catalog:/catalog"]

  coversieve:
    <<: *confined
    build: .
    environment:
      COVERSIEVE_API_KEY_FILE: /secrets/api-key
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["catalog:/catalog:ro", "secrets:/secrets:ro"]
    depends_on:
      secrets: {condition: service_completed_successfully}
      indexer: {condition: service_completed_successfully}
    restart: unless-stopped
    stop_grace_period: 60s

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "secrets:/secrets:ro", "metrics:/prometheus"]
    depends_on: [coversieve]
    restart: unless-stopped

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana-password
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/coversieve.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - secrets:/secrets:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  catalog:
  secrets:
  metrics:
  grafana:
