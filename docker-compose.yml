# Run deploy/make-env first. docs/operations.md has the rest.
name: jurat

x-confined: &confined
  image: jurat
  pull_policy: never
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  restart: unless-stopped
  stop_grace_period: 30s

x-trusted: &trusted
  <<: *confined
  networks: [back, outside]
  volumes: ["home:/var/lib/jurat"]
  env_file: [{path: providers.env, required: false}]
  environment: &settings
    JURAT_AUTH: enforced
    JURAT_HOME: /var/lib/jurat
    JURAT_DB_URL: postgresql://jurat:${POSTGRES_PASSWORD:?Run deploy/make-env}@postgres:5432/jurat
    JURAT_BROKER_URL: redis://jurat:${REDIS_PASSWORD:?Run deploy/make-env}@redis:6379/0
    JURAT_SECRET_KEY: ${JURAT_SECRET_KEY:?Run deploy/make-env}
    JURAT_PUBLIC_URL: ${JURAT_PUBLIC_URL:-http://127.0.0.1:8000}
    JURAT_HEARTBEAT_FILE: /tmp/alive
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-beating: &beating
  test: [CMD-SHELL, "find /tmp/alive -mmin -1 | grep -q ."]
  interval: 10s
  start_period: 30s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    networks: [back]
    shm_size: 256m
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: jurat
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Run deploy/make-env}
    healthcheck:
      # Over TCP, since the server that first fills the folder listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, jurat]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7
    restart: unless-stopped
    networks: [back, sandbox]
    mem_limit: 2g
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Run deploy/make-env}
    command: >-
      redis-server --save ""
      --user default off
      --user jurat on ">${REDIS_PASSWORD}" ~* "&*" +@all
      --user sandbox on ">${SANDBOX_REDIS_PASSWORD}" ~jurat-sandbox:*
      +ping +hello +select "+client|setinfo" +time +multi +exec +watch +unwatch +get +set +del +exists +expire
      +brpop +lpush +rpush +llen +sadd +smembers +hget +hset +hdel +zadd +zrem +zrange +zremrangebyscore
      +evalsha "+script|load"
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 --user jurat ping | grep -q PONG"]
      interval: 5s

  migrate:
    <<: *trusted
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [jurat, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *trusted
    command: [jurat, serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    environment:
      <<: *settings
      JURAT_METRICS_TOKEN: ${JURAT_METRICS_TOKEN:?Run deploy/make-env}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *trusted
    command: [jurat, worker]
    scale: 2
    healthcheck: *beating

  sandbox:
    <<: *confined
    command: [jurat, sandbox-worker, --concurrency, "2"]
    networks: [sandbox]
    tmpfs: ["/tmp:size=64m"]
    mem_limit: 2g
    pids_limit: 256
    environment:
      JURAT_BROKER_URL: redis://sandbox:${SANDBOX_REDIS_PASSWORD:?Run deploy/make-env}@redis:6379/0
      JURAT_HEARTBEAT_FILE: /tmp/alive
    depends_on:
      redis: {condition: service_healthy}
    healthcheck: *beating

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    networks: [outside]
    secrets: [metrics_token]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    networks: [outside]
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["./deploy/grafana:/etc/grafana/provisioning:ro", "grafana:/var/lib/grafana"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Run deploy/make-env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s

networks:
  outside:
  back: {internal: true}
  sandbox:
    internal: true
    # Without an address on this network, the host cannot be reached from it either.
    driver_opts: {com.docker.network.bridge.inhibit_ipv4: "true"}

secrets:
  metrics_token: {environment: JURAT_METRICS_TOKEN}

volumes:
  home:
  postgres:
  prometheus:
  grafana:
