# MLflow, its database and an S3 server for one machine. docs/storage.md has the steps.
# The keys have no defaults: Compose reads them from docker/.env, which git ignores.
name: flawline

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?Choose one, in docker/.env}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?Choose one, in docker/.env}

services:
  postgres:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose one, in docker/.env}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 2s
      retries: 30
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped

  s3:
    image: docker.io/chrislusf/seaweedfs:4.18
    # The filer and the master ask for no key, so they listen inside this container only.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment: *s3-keys
    ports: [127.0.0.1:8333:8333]
    volumes: [s3:/data]
    restart: unless-stopped

  bucket:
    image: flawline-mlflow:latest
    command:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        if "flawline" not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]:
            s3.create_bucket(Bucket="flawline")
    environment:
      <<: *s3-keys
      AWS_ENDPOINT_URL: http://s3:8333
      AWS_MAX_ATTEMPTS: "10"
    depends_on: [s3]

  mlflow:
    image: flawline-mlflow:latest
    command: [mlflow, server]
    environment:
      <<: *s3-keys
      AWS_ENDPOINT_URL: http://s3:8333
      PGHOST: postgres
      PGPASSWORD: ${POSTGRES_PASSWORD:?Choose one, in docker/.env}
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://mlflow@/mlflow
      MLFLOW_ARTIFACTS_DESTINATION: s3://flawline/mlflow
      MLFLOW_HOST: 0.0.0.0
      MLFLOW_WORKERS: "2"
      MLFLOW_SERVER_ALLOWED_HOSTS: localhost:*,127.0.0.1:*,mlflow:5000
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: [127.0.0.1:5000:5000]
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}
    restart: unless-stopped

volumes:
  postgres:
  s3:
