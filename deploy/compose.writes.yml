# Turns writes on:
#   docker compose -f docker-compose.yml -f deploy/compose.writes.yml up --build
# The write key: docker compose exec coversieve cat /secrets/write-key

services:
  coversieve:
    environment:
      COVERSIEVE_WRITE_KEY_FILE: /secrets/write-key
    volumes: ["catalog:/catalog:rw"]
