# Put STRUCTIP_PUBLIC_URL and POSTGRES_PASSWORD (letters and digits) in deploy/.env, and a proxy in front of port 8000.
# Any other STRUCTIP_* setting goes there too.
# `docker compose logs web` shows the first administrator's link.
name: structip

x-structip: &structip
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  env_file: [{ path: .env, required: false }] # `environment` takes precedence
  environment:
    STRUCTIP_DATA_DIR: /data
    STRUCTIP_PUBLIC_URL: ${STRUCTIP_PUBLIC_URL:?the address that people will use}
    STRUCTIP_DATABASE_URL: postgres://structip:${POSTGRES_PASSWORD:?any long password}@database/structip
    STRUCTIP_REDIS_URL: redis://redis/0
  volumes: [data:/data]
  depends_on:
    database: { condition: service_healthy }
    redis: { condition: service_started }

services:
  web:
    <<: *structip
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *structip
    command: [worker]
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: structip
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, structip]
      interval: 2s
      retries: 30
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # Redis holds no persistent data

volumes:
  data:
  database:
