name: tickwise

x-check: &check
  interval: 10s
  timeout: 10s
  retries: 5
  start_period: 60s

x-role: &role
  build: ../..
  init: true
  restart: unless-stopped
  stop_grace_period: 15s
  environment:
    TICKWISE_KAFKA: kafka:19092
    TICKWISE_STORE: mongodb://mongodb:27017/tickwise
    TICKWISE_RATE: ${TICKWISE_RATE:-}
    # Prometheus and the published port reach a role from outside its container.
    TICKWISE_HOST: 0.0.0.0
    TICKWISE_PORT: 8000
    TICKWISE_TOKEN: ${TICKWISE_TOKEN:-}
  healthcheck:
    <<: *check
    start_period: 120s
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
  volumes:
    - kernels:/home/tickwise/.cache
  depends_on:
    kafka: { condition: service_healthy }
    mongodb: { condition: service_healthy }

services:
  streamer:
    <<: *role
    command: [streamer, "${SOURCE:-sim:gjr?warm=1000&pace=3&ticks=12000}"]
    # A finite source is sent once.
    restart: on-failure

  learner:
    <<: *role
    command: [learner]

  pricer:
    <<: *role
    command: [pricer]

  serve:
    <<: *role
    command: [serve]
    ports: ["127.0.0.1:8000:8000"]

  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS: 3000
    ports: ["127.0.0.1:9092:9092"]
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      <<: *check
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]

  mongodb:
    image: mongo:8
    restart: unless-stopped
    ports: ["127.0.0.1:27017:27017"]
    volumes:
      - mongodb:/data/db
    healthcheck:
      <<: *check
      test: [CMD, mongosh, --quiet, --eval, "db.adminCommand('ping')"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - ./prometheus:/etc/prometheus:ro
    secrets: [token]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/tickwise.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/tickwise.yaml:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on:
      prometheus: { condition: service_healthy }
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

secrets:
  token:
    environment: TICKWISE_TOKEN

volumes:
  grafana:
  kafka:
  kernels:
  mongodb:
  prometheus:
