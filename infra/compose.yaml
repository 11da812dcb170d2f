# This runs a Ray cluster, MLflow and S3 storage on one machine. `make infra/.env` writes their secrets.
name: aerograsp

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?run make infra/.env}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?run make infra/.env}

x-s3: &s3
  <<: *keys
  AWS_ENDPOINT_URL: http://s3:8333

x-ours: &ours
  image: aerograsp
  pull_policy: never  # The service `head` builds this image for all the services.
  init: true
  restart: unless-stopped
  networks: [private]

x-node: &node
  <<: *ours
  shm_size: 2gb
  environment:
    <<: *s3
    MLFLOW_TRACKING_URI: http://mlflow:5000
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?run make infra/.env}

services:
  s3:
    image: chrislusf/seaweedfs:4.21  # 4.12 to 4.20 can keep a core busy when idle
    # SeaweedFS's other servers have no authentication, so they stay on the container's loopback.
    command: server -s3 -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0 -master.volumeSizeLimitMB=1024 -volume.max=0
    environment: *keys
    volumes: [s3:/data]
    networks: [private, published]
    ports: [127.0.0.1:8333:8333]
    restart: unless-stopped

  bucket:
    <<: *ours
    command:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        if not any(each["Name"] == "aerograsp" for each in s3.list_buckets()["Buckets"]):
            s3.create_bucket(Bucket="aerograsp")
    environment: *s3
    depends_on: [s3]
    restart: on-failure

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make infra/.env}
    healthcheck: {test: pg_isready --host 127.0.0.1 --username mlflow, interval: 3s, retries: 20}
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [database]
    restart: unless-stopped

  mlflow:
    <<: *ours
    command: >-
      mlflow server --host 0.0.0.0 --allowed-hosts mlflow:5000,localhost:5000,127.0.0.1:5000
      --backend-store-uri postgresql+psycopg2://mlflow@postgres/mlflow --artifacts-destination s3://aerograsp/mlflow
    environment:
      <<: *s3
      PGPASSWORD: ${POSTGRES_PASSWORD:?run make infra/.env}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    depends_on: {postgres: {condition: service_healthy}}
    networks: [private, database, published]
    ports: [127.0.0.1:5000:5000]

  head:
    <<: *node
    build: {context: .., dockerfile: infra/Dockerfile}
    # Ray would otherwise give the workers its address on the other network.
    command: >-
      bash -c 'exec ray start --block --head --num-cpus=0 --dashboard-host=0.0.0.0
      --node-ip-address=$$(getent hosts private-head | cut -d " " -f 1)'
    networks: {private: {aliases: [private-head]}, published: {}}
    ports: [127.0.0.1:8265:8265]

  worker:
    <<: *node
    command: ray start --block --address=private-head:6379 --num-cpus=2
    depends_on: [head]
    deploy: {replicas: 2}

networks:
  private: {internal: true}
  database: {internal: true}
  published: {}  # Docker publishes no port from an internal network

volumes: {s3: {}, postgres: {}}
