# Builds the images and starts them, as docs/compose.md tells an operator to.
name: Compose

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  start:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4

      - name: Make room for torch and CUDA
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/hostedtoolcache

      - name: Check every profile
        run: docker compose --profile https --profile gpu config --quiet

      - name: Build and start, with no settings
        run: docker compose up --detach --build --wait --wait-timeout 300

      - name: The site is ready, and the log has the first administrator's link
        run: |
          curl --fail --silent --show-error http://localhost:8000/readyz
          link=$(docker compose logs web | grep --only-matching 'http://localhost:8000/enter/[[:alnum:]]*' | tail -1)
          curl --fail --silent --show-error --output /dev/null "$link"
          docker compose exec -T web mitostudy doctor

      - name: No root, no published database, and torch in the worker alone
        run: |
          test "$(docker compose exec -T web id -u)" = 10001
          test "$(docker compose exec -T worker id -u)" = 10001
          test -z "$(docker port "$(docker compose ps --quiet db)")"
          docker compose exec -T web python -c "import importlib.util as u; assert not u.find_spec('torch')"
          docker compose exec -T web python -c "import cv2, openslide"
          docker compose exec -T worker python -c "import cv2, openslide, torch, torchvision"

      - name: The database's user is no superuser
        run: |
          query="SELECT rolsuper FROM pg_roles WHERE rolname = 'mitostudy'"
          test "$(docker compose exec -T db psql --username postgres --no-align --tuples-only --command "$query")" = f

      - name: A backup brings the site back after its volumes are gone
        run: |
          docker compose exec -T web mitostudy invite it@example.org --admin > /dev/null
          token=$(docker compose exec -T web mitostudy token it@example.org)
          sudo install -d -o 10001 -m 700 /srv/backups
          docker compose run -T --rm --volume /srv/backups:/backups web mitostudy backup /backups/study.zip
          docker compose down --volumes
          docker compose run -T --rm --volume /srv/backups:/backups web mitostudy restore /backups/study.zip
          docker compose up --detach --wait --wait-timeout 300
          curl --fail --silent --show-error --oauth2-bearer "$token" http://localhost:8000/api/v1/me

      - name: Two of each behind HTTPS, on the same volumes
        run: |
          docker compose down
          printf '%s\n' COMPOSE_PROFILES=https MITOSTUDY_PUBLIC_URL=https://localhost HTTPS_CERTIFICATE=internal \
            WEB_PORT=8000-8009 > .env
          docker compose up --detach --wait --wait-timeout 300 --scale web=2 --scale worker=2
          docker compose cp caddy:/data/caddy/pki/authorities/local/root.crt root.crt
          curl --fail --silent --show-error --cacert root.crt --output /dev/null --dump-header headers \
            https://localhost/sign-in
          grep --ignore-case '^set-cookie:.*secure' headers
          docker compose exec -T web mitostudy doctor | grep '2 workers'

      - name: Show the logs
        if: failure()
        run: docker compose logs --no-color
