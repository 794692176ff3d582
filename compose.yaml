# Two nodes on PostgreSQL and MinIO. Untested: it has not been run. docs/deployment.md says what it needs.
x-node: &node
  build: .
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
    bucket: { condition: service_completed_successfully }
  environment:
    LAKEBINDER_STORE: postgres://lakebinder:${POSTGRES_PASSWORD:?}@postgres/lakebinder
    LAKEBINDER_MASTER_KEY: ${LAKEBINDER_MASTER_KEY:?}
    LAKEBINDER_ROOT_ACCESS_KEY_ID: root
    LAKEBINDER_ROOT_SECRET_ACCESS_KEY: ${LAKEBINDER_ROOT_SECRET_ACCESS_KEY:?}
    LAKEBINDER_LAKE: s3://lake
    LAKEBINDER_S3_ENDPOINT: http://minio:9000
    LAKEBINDER_S3_ACCESS_KEY_ID: minio
    LAKEBINDER_S3_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?}
    # MinIO has no published port, so clients get keys for the S3 endpoint.
    LAKEBINDER_STS_ENDPOINT: "off"

services:
  node-a:
    <<: *node
    ports: ["127.0.0.1:7480:7480"]
  node-b:
    <<: *node
    ports: ["127.0.0.1:7481:7480"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: lakebinder
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["catalog:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "lakebinder"]
      interval: 2s
      retries: 30

  minio:
    image: &minio minio/minio:RELEASE.2025-01-20T14-49-07Z
    restart: unless-stopped
    command: server /data
    environment:
      MINIO_ROOT_USER: minio
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?}
    volumes: ["objects:/data"]
    healthcheck:
      test: ["CMD", "mc", "ready", "local"]
      interval: 2s
      retries: 30

  bucket:
    image: *minio
    depends_on:
      minio: { condition: service_healthy }
    environment:
      MC_HOST_store: http://minio:${MINIO_PASSWORD:?}@minio:9000
    entrypoint: ["mc", "mb", "--ignore-existing", "store/lake"]

volumes:
  catalog:
  objects:
