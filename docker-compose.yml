# Start with `docker compose up --detach --build`.
# `docker compose logs web` then shows the first administrator's sign-in link.
# Every ${VARIABLE} is optional, and can be set in a file called .env beside this one.

name: mitostudy

x-mitostudy: &mitostudy
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    db:
      condition: service_healthy
  environment:
    MITOSTUDY_DATA: /data
    MITOSTUDY_DATABASE_URL: postgresql://mitostudy@db/mitostudy
    PGPASSFILE: /secrets/pgpass
    MITOSTUDY_PUBLIC_URL: ${MITOSTUDY_PUBLIC_URL:-http://localhost:${WEB_PORT:-8000}}
    MITOSTUDY_IMPORT_FOLDER: ${MITOSTUDY_IMPORT_FOLDER:+/import}
    MITOSTUDY_WEIGHTS_FOLDER: ${MITOSTUDY_WEIGHTS_FOLDER:+/weights}
    MITOSTUDY_SMTP_URL: ${MITOSTUDY_SMTP_URL:-}
    MITOSTUDY_MAIL_FROM: ${MITOSTUDY_MAIL_FROM:-}
  volumes:
    - data:/data
    - secrets:/secrets:ro
    - ${MITOSTUDY_IMPORT_FOLDER:-no-import}:/import:ro
    - ${MITOSTUDY_WEIGHTS_FOLDER:-no-weights}:/weights:ro

services:
  password:
    build: {context: ., target: web}
    command: [sh, /usr/local/bin/make-database-password.sh, /secrets]
    network_mode: none
    volumes:
      - data:/data
      - secrets:/secrets

  db:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    depends_on:
      password:
        condition: service_completed_successfully
    environment:
      POSTGRES_USER: mitostudy
      POSTGRES_DB: mitostudy
      POSTGRES_PASSWORD_FILE: /secrets/password
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/secrets:ro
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
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('localhost', 8000); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
      interval: 10s
      timeout: 5s
      start_period: 60s

  worker:
    <<: *mitostudy
    build: {context: ., target: worker}
    command: [mitostudy, worker]
    healthcheck:
      # The worker has no port. It is healthy while it runs and can reach its queues.
      test: [CMD, python, -c, "import os, psycopg; psycopg.connect(os.environ['MITOSTUDY_DATABASE_URL']).close()"]
      interval: 30s
      timeout: 10s
      start_period: 60s

volumes:
  data:
  database:
  secrets:
  no-import: # stays empty, and stands in where no import folder is given
  no-weights: # likewise, where the ImageNet weights come from the hub
