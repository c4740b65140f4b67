# `docker compose up` starts the service on one machine, and `docker compose --profile cluster up`
# on PostgreSQL, S3 and Dask. Either lets nobody in until `voisin keys create` makes a key.

x-voisin: &voisin
  build: .
  init: true
  restart: unless-stopped
  # Above the 30 seconds that the service gives to the requests in hand.
  stop_grace_period: 40s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# Dask runs whatever it is sent, so these parts share a network that leads nowhere else.
x-cluster: &cluster
  profiles: [cluster]
  networks: [cluster]
  restart: unless-stopped

x-checks: &checks
  interval: 5s
  start_period: 60s

x-dask: &dask
  <<: [*voisin, *cluster]
  healthcheck:
    <<: *checks
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]

services:
  voisin:
    <<: *voisin
    # The empty profile is the one in force when no other is named.
    profiles: [""]
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]

  api:
    <<: [*voisin, *cluster]
    networks: [default, cluster]
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["secrets:/secrets:ro"]
    environment:
      VOISIN_WORKERS: 2
      VOISIN_SECRETS_DIR: /secrets
      VOISIN_STORAGE_URL: s3://voisin
      VOISIN_STORAGE_ENDPOINT: http://storage:8333
      VOISIN_STORAGE_ACCESS_KEY: voisin
      VOISIN_DASK_ADDRESS: tcp://scheduler:8786
    depends_on:
      database: {condition: service_healthy}
      storage: {condition: service_healthy}
      scheduler: {condition: service_healthy}

  scheduler:
    <<: *dask
    command: dask scheduler --host scheduler --no-dashboard --dashboard-address 127.0.0.1:8787

  worker:
    <<: *dask
    # A worker exits when it loses the scheduler, and the restart policy makes it join again.
    command: >-
      dask worker tcp://scheduler:8786 --nthreads 1 --no-dashboard
      --dashboard-address 127.0.0.1:8787
    deploy: {replicas: 2}
    depends_on:
      scheduler: {condition: service_healthy}

  database:
    <<: *cluster
    image: postgres:15
    environment: {POSTGRES_USER: voisin, POSTGRES_PASSWORD_FILE: /secrets/database_password}
    volumes: ["records:/var/lib/postgresql/data", "secrets:/secrets:ro"]
    healthcheck:
      <<: *checks
      test: pg_isready --host 127.0.0.1 --username voisin
    depends_on:
      secrets: {condition: service_completed_successfully}

  storage:
    <<: *cluster
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, -ec]
    command:
      - >-
        export AWS_SECRET_ACCESS_KEY=$$(cat /secrets/VOISIN_STORAGE_SECRET_KEY);
        exec weed server -dir=/data -ip=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
        -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0
    environment: {AWS_ACCESS_KEY_ID: voisin}
    volumes: ["files:/data", "secrets:/secrets:ro"]
    healthcheck:
      <<: *checks
      test: wget -q -O /dev/null http://127.0.0.1:8333/healthz
    depends_on:
      secrets: {condition: service_completed_successfully}

  # Draws the passwords once, so that none ships with this file.
  secrets:
    image: postgres:15
    profiles: [cluster]
    network_mode: none
    working_dir: /secrets
    volumes: ["secrets:/secrets"]
    entrypoint: [sh, -ec]
    command:
      - |
        [ -s VOISIN_DATABASE_URL ] && exit
        draw() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }
        draw > VOISIN_STORAGE_SECRET_KEY
        draw > database_password
        echo "postgresql://voisin:$$(cat database_password)@database/voisin" > VOISIN_DATABASE_URL

networks:
  cluster: {internal: true}

volumes:
  data:
  records:
  files:
  secrets:
