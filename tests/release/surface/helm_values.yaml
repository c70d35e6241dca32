# Values that users have written. The pinned facts name them, so add examples and leave these as they are.

# Every part of the chart is turned on, so that each value below has something to change.
base:
  image: {repository: registry.example.com/kafka2bq}
  config:
    kafka: {bootstrap_servers: [kafka], group_id: shop, topics: [orders]}
    schema_registry: {url: "https://registry.example.com"}
    bigquery: {project: my-project, dataset: analytics}
  autoscaling: {enabled: true, metadata: {serverAddress: "http://prometheus:9090"}}
  monitoring: {operator: prometheus, dashboard: {enabled: true}}
  loadtest: {enabled: true, image: "registry.example.com/loadtest:1"}

# Each is laid over `base` alone. The chart must take it, and render something else for it.
changes:
  - image: {repository: registry.example.com/other}
  - image: {tag: other}
  - image: {pullPolicy: Always}
  - image: {pullPolicy: Never}
  - imagePullSecrets: [{name: pull}]
  - config: {avro: {engine: fastavro}}
  - config: {flow: {max_in_flight_bytes: 1GiB}}
  - config: {dead_letters: {topic: orders.dlq}}
  - config: {http: {host: 0.0.0.0, port: 9000}}
  - schemas: {order.avsc: '"long"'}
  - env: [{name: TZ, value: UTC}]
  - envFrom: [{secretRef: {name: registry}}]
  - secretMounts: [kafka]
  - serviceAccount: {create: false}
  - serviceAccount: {name: other}
  - serviceAccount: {googleServiceAccount: shop@my-project.iam.gserviceaccount.com}
  - resources: {requests: {cpu: "3"}}
  - resources: {limits: {memory: 4Gi}}
  - strategy: {type: Recreate}
  - strategy: {rollingUpdate: {maxSurge: 7}}
  - podDisruptionBudget: {enabled: false}
  - podDisruptionBudget: {maxUnavailable: 25%}
  - spreadOver: [rack]
  - podAnnotations: {team: shop}
  - nodeSelector: {pool: data}
  - tolerations: [{key: data, operator: Exists}]
  - affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: []}}
  - priorityClassName: high
  - autoscaling: {enabled: false}
  - autoscaling: {trigger: prometheus}
  - autoscaling: {minReplicas: 3}
  - autoscaling: {maxReplicas: 30}
  - autoscaling: {lagThreshold: 5000}
  - autoscaling: {metadata: {tls: enable}}
  - autoscaling: {authentication: {podIdentity: {provider: gcp}}}
  - autoscaling: {behavior: {scaleUp: {stabilizationWindowSeconds: 7}}}
  - autoscaling: {behavior: {scaleDown: {stabilizationWindowSeconds: 7}}}
  - monitoring: {operator: gke}
  - monitoring: {operator: none}
  - monitoring: {interval: 15s}
  - monitoring: {labels: {release: prometheus}}
  - monitoring: {alerts: {enabled: false}}
  - monitoring: {alerts: {lagSeconds: 70}}
  - monitoring: {alerts: {disabled: [Kafka2bqDown]}}
  - monitoring: {dashboard: {enabled: false}}
  - monitoring: {dashboard: {labels: {folder: data}}}
  - loadtest: {enabled: false}
  - loadtest: {image: "registry.example.com/loadtest:2"}
  - loadtest: {args: [run, steady]}
  - loadtest: {resources: {requests: {cpu: "3"}}}
  - loadtest: {resources: {limits: {memory: 4Gi}}}
