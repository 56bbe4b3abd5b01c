# One host on file stores. docs/operations.md has the steps.
name: opengameagent

services:
  agent:
    build: ..
    image: opengameagent:local
    pull_policy: build
    restart: unless-stopped
    # Plain HTTP, so for this machine only. compose.cluster.yaml adds TLS.
    ports: ["127.0.0.1:5157:8080"]
    environment:
      OpenGameAgent__ModelEndpoint: ${MODEL_ENDPOINT:?Set it to the URL of an OpenAI-compatible API}
      OpenGameAgent__Model: ${MODEL:?Set it to the name of a model}
      OpenGameAgent__AllowInsecureHttp: ${MODEL_ALLOW_HTTP:-false}
      OpenGameAgent__ApiKeyFile: /run/secrets/model-key
      OpenGameAgent__ServerApiKeyFile: /run/secrets/server-key
      OpenGameAgent__GameFile: /config/game.toml
      OpenGameAgent__DrainSeconds: "20"
    secrets: [model-key, server-key]
    volumes:
      - data:/data
      - ../config:/config:ro
    extra_hosts: ["host.docker.internal:host-gateway"]
    stop_grace_period: 40s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

secrets:
  model-key: { file: secrets/model-key }
  server-key: { file: secrets/server-key }

volumes:
  data:
