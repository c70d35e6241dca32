# A starting point for production. docs/configuration.md lists every setting.
# Google credentials come from Workload Identity or GOOGLE_APPLICATION_CREDENTIALS, not from this file.

kafka:
  bootstrap_servers: [kafka-0.example.com:9092, kafka-1.example.com:9092]
  group_id: beacons-to-bigquery     # Replicas with the same group share the partitions.
  topics: [beacons]
  # Needed only where the group is new and the table already has rows. To take over from Kafka Connect:
  # start_from: {group: connect-beacons}
  on_offset_lost: block             # If retention deletes unread records, wait for an operator to decide.
  # TLS and the login, as docs/connections.md describes. Without one of these, connections are plaintext.
  # properties_file: /run/secrets/client.properties
  # auth: google

schema_registry:
  url: https://registry.example.com
  username: kafka2bq
  password: ${env:REGISTRY_PASSWORD}   # Or ${file:/run/secrets/registry-password}.

bigquery:
  project: my-project
  dataset: analytics                # Must exist. The service creates tables, not datasets.
  table: "{topic}"
  api: storage_write                # Cheaper and quicker than the default, insert_all.
  # delivery: exactly_once          # No duplicates after a crash, for about a second of latency.
  schema_updates: add               # A new field becomes a new column.
  # These two take effect only when a table is created.
  partition_by: event_time
  cluster_by: [event_type]

flow:
  max_in_flight_bytes: 128MiB       # Keep the container's memory limit well above this.
  max_batch_wait: 200ms             # Longer gives fewer, larger requests on a quiet topic.
  shutdown_timeout: 25s             # Keep it under the pod's terminationGracePeriodSeconds.

dead_letters:
  topic: beacons.dlq                # Must exist. Without one, a bad record blocks its partition.
  max_ratio: 0.1                    # More bad records than this looks like a bad deploy, and blocks.
