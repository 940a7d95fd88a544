# toolwitness at scale, on one host. See docs/guides/deploying.md.
name: toolwitness

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local
    options: {max-size: 20m, max-file: "5"}

x-toolwitness: &toolwitness
  <<: *service
  build: {context: .., dockerfile: infra/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  init: true
  stop_grace_period: 1m  # SIGTERM drains what is under way

x-writer: &writer
  TOOLWITNESS_KAFKA: kafka:19092
  TOOLWITNESS_KAFKA_OPTIONS: >-
    {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN",
    "sasl.username": "toolwitness", "sasl.password": "${KAFKA_PASSWORD:?set it in infra/.env}"}
  TOOLWITNESS_STORE: http://writer@clickhouse:8123/toolwitness
  TOOLWITNESS_STORE_PASSWORD: &writer-password ${CLICKHOUSE_WRITER_PASSWORD:?set it in infra/.env}

x-reader: &reader
  CLICKHOUSE_READER_PASSWORD: ${CLICKHOUSE_READER_PASSWORD:?set it in infra/.env}

x-probe: &probe
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 2m

x-ready: &ready
  <<: *probe
  test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:4318/readyz')"]

x-initialised: &initialised
  init: {condition: service_completed_successfully}

services:
  kafka:
    <<: *service
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      # The topics hold originals, so only the container's own loopback takes a client without the password.
      KAFKA_LISTENERS: STACK://:19092,HOST://:9092,SELF://127.0.0.1:19093,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:19092,HOST://127.0.0.1:9092,SELF://127.0.0.1:19093
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:SASL_PLAINTEXT,HOST:SASL_PLAINTEXT,SELF:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_LISTENER_NAME_STACK_PLAIN_SASL_JAAS_CONFIG: &account >-
        org.apache.kafka.common.security.plain.PlainLoginModule required
        user_toolwitness="${KAFKA_PASSWORD:?set it in infra/.env}";
      KAFKA_LISTENER_NAME_HOST_PLAIN_SASL_JAAS_CONFIG: *account
      KAFKA_INTER_BROKER_LISTENER_NAME: SELF
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      # With no replica to fall back on, an acknowledged event has to be on disk.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    stop_grace_period: 1m
    healthcheck:
      <<: *probe
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "127.0.0.1:19093", --list]
      timeout: 30s

  clickhouse:
    <<: *service
    image: clickhouse/clickhouse-server:26.11.2.4
    environment:
      <<: *reader
      CLICKHOUSE_WRITER_PASSWORD: *writer-password
      CLICKHOUSE_SKIP_USER_SETUP: "1"  # users.xml removes the default user; the image must not add it back
    ports: ["127.0.0.1:8123:8123"]
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./clickhouse/server.xml:/etc/clickhouse-server/config.d/toolwitness.xml:ro
      - ./clickhouse/users.xml:/etc/clickhouse-server/users.d/toolwitness.xml:ro
    ulimits:
      nofile: {soft: 262144, hard: 262144}
    stop_grace_period: 1m
    healthcheck:
      <<: *probe
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]

  init:
    <<: *toolwitness
    command: [init]
    environment: *writer
    restart: "no"
    depends_on:
      kafka: {condition: service_healthy}
      clickhouse: {condition: service_healthy}

  serve:
    <<: *toolwitness
    command: [serve, --host, 0.0.0.0, --port, "4318", --grpc-port, "4317"]
    environment:
      <<: *writer
      TOOLWITNESS_REVIEWER_TOKENS: ${TOOLWITNESS_REVIEWER_TOKENS:?set it in infra/.env}
      # Where alerts link to. Left to itself, `serve` would use its host name, which here is the container's id.
      TOOLWITNESS_PUBLIC_URL: ${TOOLWITNESS_PUBLIC_URL:-http://127.0.0.1:4318}
      TOOLWITNESS_ALERT_WEBHOOK: ${TOOLWITNESS_ALERT_WEBHOOK:-}
      TOOLWITNESS_ALERTMANAGER: ${TOOLWITNESS_ALERTMANAGER:-}
      HTTPS_PROXY: ${ALERT_PROXY:-}
      TOOLWITNESS_INGEST_TOKEN: ${TOOLWITNESS_INGEST_TOKEN:?set it in infra/.env}
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    depends_on: *initialised
    healthcheck: *ready

  worker:
    <<: *toolwitness
    command: [worker, --host, 0.0.0.0, --port, "4318"]
    environment: *writer
    deploy:
      replicas: ${WORKERS:-2}
    depends_on: *initialised
    healthcheck: *ready

  gateway:
    <<: *toolwitness
    command: gateway --host 0.0.0.0 --port 4319 --to http://serve:4318 ${GATEWAY_FLAGS:-}
    environment:
      TOOLWITNESS_INGEST_TOKEN: ${TOOLWITNESS_INGEST_TOKEN:?set it in infra/.env}
      HTTPS_PROXY: ${PROVIDER_PROXY:-}
      XDG_STATE_HOME: /data  # for its spool. It waits for no other service, since agents depend on it.
    ports: ["127.0.0.1:4319:4319"]
    volumes: ["gateway:/data"]
    stop_grace_period: 11m  # a stream may take ten minutes to finish
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:4319/readyz')"]

  grafana:
    <<: *service
    image: grafana/grafana:13.2.3
    environment:
      <<: *reader
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?set it in infra/.env}
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.20.0
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/toolwitness-overview.json
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ../dashboards/provisioning:/etc/grafana/provisioning:ro
      - ../dashboards/json:/etc/grafana/dashboards:ro
    depends_on: *initialised
    healthcheck:
      <<: *probe
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  clickhouse:
  gateway:
  grafana:
