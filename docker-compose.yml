# The team in examples/review, which needs no model. See docs/how-to/deploy.md.
name: chordal

x-chordal: &chordal
  image: chordal
  pull_policy: never
  restart: unless-stopped
  read_only: true
  tmpfs: ["/tmp:exec,mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis: {condition: service_healthy}
  environment: &redis-url
    CHORDAL_REDIS_URL: redis://:${REDIS_PASSWORD:?write it in .env, as docs/how-to/deploy.md shows}@redis:6379/0

# No start_interval, which Docker before 25 refuses.
x-checks: &checks {interval: 15s, timeout: 10s, start_period: 60s}

# Files and ended jobs are kept in the volume `store`, unless .env names a bucket.
x-store: &store
  CHORDAL_STORE_URL: ${CHORDAL_STORE_URL:-file:///store}
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_REGION:
  AWS_ENDPOINT_URL:
  AZURE_STORAGE_ACCOUNT_NAME:
  AZURE_STORAGE_ACCOUNT_KEY:
  GOOGLE_SERVICE_ACCOUNT_KEY:

x-node: &node
  <<: *chordal
  volumes: ["store:/store"]
  # A process finishes the steps that it is in. If that takes longer, another takes them over.
  stop_grace_period: 2m
  healthcheck: {<<: *checks, test: [CMD, chordal, alive]}
  # All that the team file names, such as an `api_key_env` or a webhook's `secret_env`.
  env_file: [{path: .env, required: false}]
  environment:
    <<: [*redis-url, *store]
    FLOWER_BASIC_AUTH: ""
    # These may also come from the shell.
    CHORDAL_MODEL:
    CHORDAL_BASE_URL:
    ANTHROPIC_API_KEY:
    AZURE_OPENAI_API_KEY:
    GEMINI_API_KEY:
    GOOGLE_API_KEY:
    OPENAI_API_KEY:
    OPENAI_API_VERSION:

services:
  redis:
    image: redis:7.4-alpine
    user: redis
    restart: unless-stopped
    stop_grace_period: 1m
    volumes: ["redis:/data"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    # The settings go in on stdin, which keeps the password out of the list of processes.
    command:
      - sh
      - -c
      - |
        # Drop a transaction that a crash cut off, or Redis would later apply half of it.
        manifest=appendonlydir/appendonly.aof.manifest
        [ ! -e $$manifest ] || redis-check-aof $$manifest |
          sed -n 's/.*filename=\(.*\), size.*ok_up_to=\([0-9]*\),.*diff=[1-9].*/\1 \2/p' |
          while read -r file whole; do
            { tail -c +$$((whole + 1)) "appendonlydir/$$file"; echo end; } |
              awk 'NR == 3 && /^MULTI/ { cut = 1 } /^EXEC\r$$/ { cut = 0 } END { exit !cut }' || continue
            echo y | redis-check-aof --fix $$manifest
          done
        exec redis-server - <<END
        port 6379
        requirepass "$$REDISCLI_AUTH"
        appendonly yes
        appendfsync always
        maxmemory-policy noeviction
        save ""
        END
    healthcheck: {<<: *checks, interval: 3s, retries: 10, test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]}

  supervisor:
    <<: *node
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [supervisor]

  syntax: {<<: *node, command: [worker, syntax, --concurrency, "4"]}
  security: {<<: *node, command: [worker, security, --concurrency, "4"]}
  performance: {<<: *node, command: [worker, performance, --concurrency, "4"]}
  practices: {<<: *node, command: [worker, practices, --concurrency, "4"]}

  server:
    <<: *chordal
    command: [serve, --address, 0.0.0.0, --port, "8300"]
    ports: ["127.0.0.1:8300:8300"]
    volumes: ["store:/store"]
    environment:
      <<: [*redis-url, *store]
      CHORDAL_MODEL:
      CHORDAL_BASE_URL:
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8300/healthz')"]

  flower:
    <<: *chordal
    command: [flower, --address, 0.0.0.0, --port, "5555"]
    ports: ["127.0.0.1:5555:5555"]
    environment:
      <<: *redis-url
      FLOWER_BASIC_AUTH: ${FLOWER_BASIC_AUTH:?write it in .env, as docs/how-to/deploy.md shows}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]

  metrics:
    <<: *chordal
    command: [metrics, --address, 0.0.0.0, --port, "9555"]
    ports: ["127.0.0.1:9555:9555"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9555/metrics')"]

volumes:
  redis:
  store:
