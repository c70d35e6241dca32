# Configs that users have written. Each is laid over `minimal`, where null removes a key.
# The pinned facts name them, so add examples and leave these as they are.

minimal:
  kafka: {bootstrap_servers: kafka, group_id: shop, topics: [orders, orders.v2]}
  schema_registry: {url: "https://registry.example.com"}
  bigquery: {project: my-project, dataset: analytics}

full:
  kafka:
    bootstrap_servers: "kafka-0, PLAINTEXT://kafka-1:9093, [::1]:9094"
    topics: orders, orders.v2, clicks
    start_from: earliest
    on_offset_lost: continue
  schema_registry:
    username: ${env:USER_NAME}
    password: ${file:password}
    tls: {ca_file: ca.pem, cert_file: client.pem, key_file: client.key}
  avro: {engine: fastavro}
  bigquery:
    table: "sales.kafka_{topic}"
    tables: {orders.v2: other-project.sales.orders}
    api: storage_write
    delivery: exactly_once
    create_tables: false
    schema_updates: add_and_relax
    partition_by: placed_at
    partition_unit: hour
    partition_expiry: 30d
    cluster_by: [shop, country]
    metadata_column: kafkaData
    key_column: key
    key_format: avro
    endpoint: http://127.0.0.1:9050/
    grpc_endpoint: http://127.0.0.1:9060
  flow: {max_in_flight_bytes: 1GiB, max_batch_wait: 500ms, max_bytes_per_second: 64MB, shutdown_timeout: 10m}
  dead_letters: {topic: orders.dlq, max_ratio: 1, schema_ids: [17, 0b9a5f4e-6c1d-4d59-9d3a-2f6f3c1e8a77]}
  http: {host: 127.0.0.1, port: 0}

defaults spelled out:
  kafka: {on_offset_lost: block}
  avro: {engine: native}
  bigquery: {api: insert_all, delivery: at_least_once, schema_updates: add, partition_unit: day, key_format: bytes}

bare avro:
  kafka: {topics: null, topic_pattern: 'orders\..*', start_from: LATEST}
  schema_registry: null
  avro: {schema_file: order.avsc}
  bigquery: {metadata_column: null, key_column: key, key_format: text, schema_updates: none, partition_unit: month}

bare units:
  kafka: {start_from: 2026-03-01}
  bigquery: {partition_unit: year, partition_expiry: 2h}
  flow: {max_in_flight_bytes: 64Mi, max_batch_wait: 2, max_bytes_per_second: 500000}

time with a zone:
  kafka: {start_from: "2026-03-01T12:00:00+01:00"}

cutover:
  kafka: {start_from: {group: connect-orders}}

google:
  kafka: {auth: google}
  schema_registry: {auth: google}

properties file:
  kafka: {bootstrap_servers: null, properties_file: client.properties, properties: {client.id: wins}}
  schema_registry: null

tuning:
  kafka:
    properties:
      client.id: shop
      client.rack: zone-a
      session.timeout.ms: 45000
      heartbeat.interval.ms: 3000
      request.timeout.ms: 60000
      metadata.max.age.ms: 5000
      fetch.min.bytes: 7
      fetch.max.wait.ms: 250
      fetch.max.bytes: 5000000
      max.partition.fetch.bytes: 1000000

stores:
  kafka:
    properties:
      security.protocol: SSL
      ssl.endpoint.identification.algorithm: ""
      ssl.truststore.location: trust.p12
      ssl.truststore.password: made-up-1
      ssl.keystore.location: key.p12
      ssl.keystore.password: made-up-2

inline pem:
  kafka:
    properties:
      security.protocol: SASL_SSL
      sasl.mechanism: SCRAM-SHA-512
      sasl.username: shop
      sasl.password: made-up
      ssl.truststore.certificates: authority
      ssl.keystore.certificate.chain: chain
      ssl.keystore.key: key
      ssl.key.password: made-up-3

librdkafka files:
  kafka:
    bootstrap_servers: null
    properties:
      metadata.broker.list: kafka-2
      fetch.wait.max.ms: 20
      security.protocol: sasl_ssl
      sasl.mechanisms: SCRAM-SHA-256
      sasl.username: shop
      sasl.password: made-up
      ssl.ca.location: ca.pem
      ssl.certificate.location: client.pem
      ssl.key.location: client.key

librdkafka inline pem:
  kafka:
    properties: {security.protocol: SSL, ssl.ca.pem: authority, ssl.certificate.pem: chain, ssl.key.pem: key}

oauth:
  kafka:
    properties:
      security.protocol: SASL_PLAINTEXT
      sasl.mechanism: OAUTHBEARER
      sasl.oauthbearer.token.endpoint.url: https://login.example.com/token
      sasl.oauthbearer.client.id: shop
      sasl.oauthbearer.client.secret: made-up
      sasl.oauthbearer.scope: kafka
      sasl.oauthbearer.extensions: logicalCluster=a,identityPoolId=b

# The release accepts these and gives them no effect, so a copied client.properties may hold any of them.
ignored properties:
  kafka:
    properties:
      acks: all
      allow.auto.create.topics: false
      auto.commit.interval.ms: 5000
      auto.offset.reset: latest
      basic.auth.credentials.source: USER_INFO
      batch.size: 16384
      buffer.memory: 33554432
      check.crcs: true
      client.dns.lookup: use_all_dns_ips
      compression.type: lz4
      connections.max.idle.ms: 540000
      default.api.timeout.ms: 60000
      delivery.timeout.ms: 120000
      enable.auto.commit: true
      enable.idempotence: true
      group.id: other
      group.protocol: classic
      isolation.level: read_committed
      key.deserializer: org.apache.kafka.common.serialization.StringDeserializer
      key.serializer: org.apache.kafka.common.serialization.StringSerializer
      linger.ms: 5
      max.in.flight.requests.per.connection: 5
      max.poll.interval.ms: 300000
      max.poll.records: 500
      max.request.size: 1048576
      partition.assignment.strategy: org.apache.kafka.clients.consumer.RangeAssignor
      receive.buffer.bytes: 65536
      reconnect.backoff.max.ms: 1000
      retries: 3
      retry.backoff.ms: 100
      sasl.login.callback.handler.class: com.example.LoginHandler
      sasl.login.refresh.window.factor: 0.8
      sasl.oauthbearer.method: oidc
      specific.avro.reader: true
      ssl.enabled.protocols: TLSv1.2,TLSv1.3
      ssl.keystore.type: PKCS12
      ssl.protocol: TLSv1.3
      ssl.truststore.type: PKCS12
      value.deserializer: io.confluent.kafka.serializers.KafkaAvroDeserializer
      value.serializer: io.confluent.kafka.serializers.KafkaAvroSerializer
