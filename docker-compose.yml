# Start with `docker compose up --detach --build`.
# `docker compose logs web` then shows the first administrator's sign-in link.
# Nothing here needs editing. Every setting is optional, and goes into a file called .env beside this one.
# docs/compose.md has the profiles `https` and `gpu`.

name: mitostudy

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # rotates, where the default would fill the disk

x-mitostudy: &mitostudy
  <<: *service
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    db:
      condition: service_healthy
  env_file:
    - {path: .env, required: false}
  environment:
    # In .env these three name folders of the host, which are mounted below.
    MITOSTUDY_DATA: /data
    MITOSTUDY_IMPORT_FOLDER: ${MITOSTUDY_IMPORT_FOLDER:+/import}
    MITOSTUDY_WEIGHTS_FOLDER: ${MITOSTUDY_WEIGHTS_FOLDER:+/weights}
    MITOSTUDY_DATABASE_URL: ${MITOSTUDY_DATABASE_URL:-postgresql://mitostudy@db/mitostudy}
    PGPASSFILE: /secrets/pgpass
    SSL_CERT_FILE: ${TRUSTED_AUTHORITIES:+/authorities}
    MITOSTUDY_PUBLIC_URL: ${MITOSTUDY_PUBLIC_URL:-http://localhost:${WEB_PORT:-8000}}
    MITOSTUDY_LOG_FORMAT: ${MITOSTUDY_LOG_FORMAT:-json}
    # Caddy, and a proxy on the host, reach the web server from within this network.
    FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-${NETWORK_SUBNET:-10.213.47.0/24}}
  volumes:
    - ${MITOSTUDY_DATA:-data}:/data
    - secrets:/secrets:ro
    - ${MITOSTUDY_IMPORT_FOLDER:-no-import}:/import:ro
    - ${MITOSTUDY_WEIGHTS_FOLDER:-no-weights}:/weights:ro
    - ${TRUSTED_AUTHORITIES:-no-authorities}:/authorities:ro

x-worker: &worker
  <<: *mitostudy
  build: {context: ., target: worker}
  cpu_shares: 128 # of 1024: when the processors are busy, raters come first
  healthcheck:
    test: [CMD, python, -m, mitostudy.operations.probe, worker]
    interval: 15s
    timeout: 10s
    start_period: 120s

services:
  password:
    build: {context: ., target: web}
    command: [sh, /usr/local/bin/make-database-password.sh, /secrets]
    network_mode: none
    cap_drop: [ALL]
    volumes:
      - secrets:/secrets

  db:
    <<: *service
    image: postgres:17-trixie # another Debian might sort text otherwise, and so spoil the indexes
    command:
      - postgres
      - --log_error_verbosity=terse # an error's details would quote the row
      - --max_connections=300 # each web server and worker may hold some 30
      - --tcp_keepalives_idle=10 # with the next two: a lost client's locks go within half a minute
      - --tcp_keepalives_interval=5
      - --tcp_keepalives_count=4
    shm_size: 256mb
    depends_on:
      password:
        condition: service_completed_successfully
    environment:
      POSTGRES_PASSWORD_FILE: /secrets/password
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/secrets:ro
    configs:
      - {source: first-start, target: /docker-entrypoint-initdb.d/mitostudy.sql}
    healthcheck:
      # Over TCP, because the server that runs during the first set-up listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mitostudy]
      interval: 5s
      start_period: 60s

  web:
    <<: *mitostudy
    build: {context: ., target: web}
    command: [mitostudy, serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    ports:
      - ${WEB_ADDRESS:-127.0.0.1}:${WEB_PORT:-8000}:8000
    healthcheck:
      test: [CMD, python, -m, mitostudy.operations.probe, web, "8000"]
      interval: 10s
      timeout: 5s
      start_period: 120s

  worker:
    <<: *worker
    command: mitostudy worker ${WORKER_QUEUE:+--queue ${WORKER_QUEUE}}

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    command: [mitostudy, worker, --queue, gpu]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  caddy:
    <<: *service
    profiles: [https]
    image: caddy:2.11
    # With a slash after the address, Caddy would serve the front page alone.
    command: [sh, -c, 'SITE="$${SITE%/}" exec caddy run --config /etc/caddy/Caddyfile']
    cap_drop: [ALL]
    # The second lets it read a key that belongs to a user of the host.
    cap_add: [NET_BIND_SERVICE, DAC_READ_SEARCH]
    depends_on:
      web:
        condition: service_healthy
    environment:
      SITE: ${MITOSTUDY_PUBLIC_URL:-https://localhost}
      CERTIFICATE: ${HTTPS_CERTIFICATE:-automatic}
    ports:
      - 80:80
      - 443:443
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - ${HTTPS_FOLDER:-no-certificate}:/certificate:ro
      - caddy:/data
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:2020"]
      interval: 15s
      start_period: 30s

configs:
  # Mitostudy owns its database and is no superuser. The superuser is left with the container's own socket.
  first-start:
    content: |
      \set password `printenv POSTGRES_PASSWORD`
      CREATE ROLE mitostudy LOGIN PASSWORD :'password';
      CREATE DATABASE mitostudy OWNER mitostudy;
      ALTER ROLE CURRENT_USER PASSWORD NULL;

networks:
  default:
    ipam:
      config:
        - subnet: ${NETWORK_SUBNET:-10.213.47.0/24}

volumes:
  data:
  database:
  secrets:
  caddy: # its certificates
  # These stay empty, and stand in for the host's paths that are not given.
  no-import:
  no-weights:
  no-authorities:
  no-certificate:
