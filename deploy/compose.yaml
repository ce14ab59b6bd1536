# Both planes, PostgreSQL and an S3 server on one machine, without TLS. See docs/operations.md.
name: mirage

x-plane: &plane
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 15s

services:
  data-plane:
    <<: *plane
    command:
      - mirage-data-plane
      - --listen=0.0.0.0:7410
      - --state=/var/lib/mirage
      - --metadata=postgres://mirage@postgres/mirage?sslmode=disable
      - --blobs=s3://staging/blobs
    environment:
      MIRAGE_ADMIN_TOKEN: ${MIRAGE_ADMIN_TOKEN:?set it in deploy/.env}
      MIRAGE_SERVICE_TOKEN: ${MIRAGE_SERVICE_TOKEN:?set it in deploy/.env}
      MIRAGE_METADATA_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
      AWS_ENDPOINT_URL: http://minio:9000
      AWS_REGION: us-east-1
      AWS_ACCESS_KEY_ID: mirage
      AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?set it in deploy/.env}
    volumes: ["cache:/var/lib/mirage"]
    tmpfs: [/tmp, "/var/tmp:mode=1777"]
    ports: ["127.0.0.1:7410:7410"]
    networks: [planes, stores]
    depends_on:
      postgres: {condition: service_healthy}
      minio: {condition: service_healthy}

  # It is not on the network of the stores.
  command-plane:
    <<: *plane
    command:
      - mirage-command-plane
      - --listen=0.0.0.0:7411
      - --data-plane=http://data-plane:7410
    environment:
      MIRAGE_SERVICE_TOKEN: ${MIRAGE_SERVICE_TOKEN:?set it in deploy/.env}
    volumes: [/tmp]
    ports: ["127.0.0.1:7411:7411"]
    networks: [planes]
    depends_on: [data-plane]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mirage
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [stores]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mirage]
      interval: 2s
      retries: 30

  # Silo is a maintained fork of MinIO, whose own images get no more fixes.
  # Its directories are its buckets: `staging` is Mirage's own, and `data` is there to be mounted.
  minio:
    image: pgsty/silo:RELEASE.2026-11-12T00-00-00Z
    restart: unless-stopped
    entrypoint: [sh, -c, "mkdir -p /data/staging /data/data && exec silo server /data"]
    environment:
      MINIO_ROOT_USER: mirage
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?set it in deploy/.env}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["minio:/data"]
    networks: [stores]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9000/minio/health/live"]
      interval: 2s
      retries: 30

networks:
  planes:
  stores: {internal: true}

volumes:
  cache:
  postgres:
  minio:
