# Run deploy/make-secrets.sh once, then `docker compose up --detach --build`. See docs/operations.md.
name: stresswatch

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-often: &often
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 60s

x-settings: &settings
  STRESSWATCH_CONFIG: /etc/stresswatch.toml
  STRESSWATCH_DATA: /data
  STRESSWATCH_TRAINER: "false"
  STRESSWATCH_AUTHOR_KEY: ${AUTHOR_KEY:?run deploy/make-secrets.sh}
  STRESSWATCH_CLICKHOUSE_URL: http://clickhouse:8123
  STRESSWATCH_CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?run deploy/make-secrets.sh}
  STRESSWATCH_TRITON_URL: triton:8001
  STRESSWATCH_KAFKA_BROKERS: kafka:9092

x-stresswatch: &stresswatch
  <<: *service
  build:
    context: .
    dockerfile: deploy/Dockerfile
  user: "10001"
  init: true
  environment: *settings
  volumes:
    - data:/data
    - ./deploy/stresswatch.toml:/etc/stresswatch.toml:ro
  depends_on:
    clickhouse: {condition: service_healthy}
    triton: {condition: service_healthy}

services:
  # It has no login, so no port is published: send posts with `docker compose run worker publish`.
  kafka:
    <<: *service
    image: apache/kafka:4.1.0
    user: appuser
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      <<: *often
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9092"]
      interval: 30s

  clickhouse:
    <<: *service
    image: clickhouse/clickhouse-server:26.12
    user: "101:101"
    environment:
      CLICKHOUSE_USER: stresswatch
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?run deploy/make-secrets.sh}
      CLICKHOUSE_DEFAULT_ACCESS_MANAGEMENT: 1
    ulimits:
      nofile: 262144
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./deploy/clickhouse/server.xml:/etc/clickhouse-server/config.d/stresswatch.xml:ro
      - ./deploy/clickhouse/limits.xml:/etc/clickhouse-server/users.d/stresswatch.xml:ro
    ports: ["127.0.0.1:8123:8123"]
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8123/ping"]

  # Writes Triton's repository, and each promoted model into it. The first start builds `accurate`.
  models:
    <<: *stresswatch
    command: [triton, /models, --follow, --instances, "${TRITON_INSTANCES:-2}"]
    volumes:
      - data:/data
      - models:/models
      - ./deploy/stresswatch.toml:/etc/stresswatch.toml:ro
    depends_on:
      clickhouse: {condition: service_healthy}
    healthcheck:
      <<: *often
      test: [CMD, test, -s, /models/.versions]
      start_period: 30m

  triton:
    <<: *service
    build: deploy/triton
    user: "10001"
    init: true
    shm_size: 1gb
    command:
      - --model-repository=/models
      - --model-control-mode=poll
      - --repository-poll-secs=2
      - --http-address=0.0.0.0
      - --http-port=8000
      - --grpc-address=0.0.0.0
      - --grpc-port=8001
      - --metrics-address=0.0.0.0
      - --metrics-port=8002
    volumes:
      - models:/models:ro
    depends_on:
      models: {condition: service_healthy}
    healthcheck:
      <<: *often
      test: [CMD, python, -c, &get "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])", "http://127.0.0.1:8000/v2/models/stresswatch/ready"]

  worker:
    <<: *stresswatch
    command: [worker, --metrics-host, 0.0.0.0, --metrics-port, "9464"]
    environment:
      <<: *settings
      STRESSWATCH_CLICKHOUSE_ANALYST_PASSWORD: ${CLICKHOUSE_ANALYST_PASSWORD:?run deploy/make-secrets.sh}
    deploy:
      replicas: ${WORKERS:-2}
    stop_grace_period: 30s
    depends_on:
      clickhouse: {condition: service_healthy}
      kafka: {condition: service_healthy}
      triton: {condition: service_healthy}
    healthcheck:
      <<: *often
      test: [CMD, python, -c, *get, "http://127.0.0.1:9464/readyz"]

  trainer:
    <<: *stresswatch
    command: [trainer]
    healthcheck:
      <<: *often
      test: [CMD, stresswatch, sql, SELECT 1]
      interval: 60s

  console:
    <<: *stresswatch
    command: [serve, --host, 0.0.0.0, --port, "8765"]
    environment:
      <<: *settings
      STRESSWATCH_CONSOLE_PASSWORD: ${CONSOLE_PASSWORD:?run deploy/make-secrets.sh}
    ports: ["127.0.0.1:8765:8765"]
    healthcheck:
      <<: *often
      test: [CMD, python, -c, *get, "http://127.0.0.1:8765/healthz"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    user: nobody
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - prometheus:/prometheus
      - ./deploy/prometheus:/etc/prometheus:ro
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    user: nobody
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.listen-address=0.0.0.0:9093
    volumes:
      - alertmanager:/alertmanager
      - ./deploy/prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
    ports: ["127.0.0.1:9093:9093"]
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.2.0
    user: "472"
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/make-secrets.sh}
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.10.2
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      CLICKHOUSE_ANALYST_PASSWORD: ${CLICKHOUSE_ANALYST_PASSWORD:?run deploy/make-secrets.sh}
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  alertmanager:
  clickhouse:
  data:
  grafana:
  kafka:
  models:
  prometheus:
