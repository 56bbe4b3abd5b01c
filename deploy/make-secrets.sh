#!/bin/sh
# Writes the secrets that the Compose files read. A file that exists is kept.
set -eu
cd "$(dirname "$0")"
mkdir -p secrets
chmod 700 secrets
cd secrets

[ -e server-key ] || openssl rand -hex 32 > server-key
[ -e model-key ] || echo "${MODEL_KEY:-none}" > model-key
[ -e database-password ] || openssl rand -hex 32 > database-password
[ -e database-url ] ||
    echo "postgresql://opengameagent:$(cat database-password)@postgres/opengameagent" > database-url
# Self-signed, for trying things out.
[ -e tls.key ] || openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 \
    -subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1 \
    -keyout tls.key -out tls.crt

# Compose mounts each file as it is, and the containers run as other users.
# On this machine, the folder's mode keeps others out.
chmod 644 ./*
