# The three secrets come from the environment or from .env: see docs/deployment.md.
name: polyrdm

x-connections: &connections
  POLYRDM_DATABASE_URL: postgresql://polyrdm:${POSTGRES_PASSWORD:?set it in .env}@postgres/polyrdm
  POLYRDM_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis/0

x-polyrdm: &polyrdm
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  volumes: [data:/data]

services:
  api:
    <<: *polyrdm
    command: [serve, --host, 0.0.0.0, --queues, none]
    environment:
      <<: *connections
      POLYRDM_API_KEYS: ${POLYRDM_API_KEYS:?set it in .env}
    ports: ["${POLYRDM_PUBLISH:-127.0.0.1:8000}:8000"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
    healthcheck:
      # /health needs workers, and they start after the API, so this asks only whether it answers.
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/health')"]
      interval: 10s

  worker:
    <<: *polyrdm
    command: [worker]
    environment: *connections
    depends_on:
      api: {condition: service_healthy}

  postgres:
    image: postgres:15
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: polyrdm
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [registry:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, polyrdm]
      interval: 5s

  redis:
    image: redis:7
    user: redis
    restart: unless-stopped
    # It holds nothing that the database cannot give again.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]

volumes:
  data:
  registry:
