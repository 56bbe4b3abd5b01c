ARG PYTHON_IMAGE=docker.io/library/python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
# A comma-separated list. Add embeddings for memory search by meaning.
ARG EXTRAS=postgres,mcp,otel
WORKDIR /source
COPY . .
RUN python -m venv /opt/opengameagent \
    && /opt/opengameagent/bin/pip install --no-cache-dir --constraint requirements.lock ".[${EXTRAS}]"

FROM ${PYTHON_IMAGE}
RUN groupadd --gid 10001 opengameagent \
    && useradd --uid 10001 --gid 10001 --home-dir /data --no-create-home opengameagent \
    && install --directory --owner 10001 --group 10001 /data
COPY --from=build /opt/opengameagent /opt/opengameagent
ENV PATH=/opt/opengameagent/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    OpenGameAgent__DataDirectory=/data/sessions
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=8s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["opengameagent"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8080"]
