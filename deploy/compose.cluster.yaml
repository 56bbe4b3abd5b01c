# Two hosts on PostgreSQL, behind nginx. docs/operations.md has the steps.
name: opengameagent-cluster

x-agent: &agent
  build: ..
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
  environment:
    OpenGameAgent__ModelEndpoint: ${MODEL_ENDPOINT:?Set it to the URL of an OpenAI-compatible API}
    OpenGameAgent__Model: ${MODEL:?Set it to the name of a model}
    OpenGameAgent__AllowInsecureHttp: ${MODEL_ALLOW_HTTP:-false}
    OpenGameAgent__ApiKeyFile: /run/secrets/model-key
    OpenGameAgent__ServerApiKeyFile: /run/secrets/server-key
    OpenGameAgent__DatabaseUrlFile: /run/secrets/database-url
    OpenGameAgent__GameFile: /config/game.toml
    OpenGameAgent__DrainSeconds: "20"
  secrets: [model-key, server-key, database-url]
  volumes: ["../config:/config:ro"]
  extra_hosts: ["host.docker.internal:host-gateway"]
  stop_grace_period: 40s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  agent-1: *agent
  agent-2: *agent

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: opengameagent
      POSTGRES_PASSWORD_FILE: /run/secrets/database-password
      POSTGRES_INITDB_ARGS: --data-checksums
    secrets: [database-password]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the image opens only once the database is set up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=opengameagent]
      interval: 2s
      retries: 30

  nginx:
    image: nginx:stable
    restart: unless-stopped
    depends_on:
      agent-1: { condition: service_healthy }
      agent-2: { condition: service_healthy }
    ports: ["443:443"]
    secrets: [tls.crt, tls.key]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]

secrets:
  model-key: { file: secrets/model-key }
  server-key: { file: secrets/server-key }
  database-password: { file: secrets/database-password }
  database-url: { file: secrets/database-url }
  tls.crt: { file: secrets/tls.crt }
  tls.key: { file: secrets/tls.key }

volumes:
  database:
