#!/bin/sh
# Installs the two programs that the tests start, Chromium and PostgreSQL's server, where they are missing.
set -eu
cd "$(dirname "$0")/.."

have() { command -v "$1" >/dev/null; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

apt_install() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"
}

have_postgres() {
    PYTHONPATH=tests .venv/bin/python -c 'from support.postgres import server_binaries; exit(not server_binaries())'
}

install_postgres() {
    if have apt-get; then
        as_root apt-get update && apt_install postgresql
    elif have dnf; then
        as_root dnf install --assumeyes postgresql-server
    elif have brew; then
        brew install postgresql@17 && brew link postgresql@17
    fi
}

have_chromium() {
    have chromium || .venv/bin/python -c '
from pathlib import Path
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    path = playwright.chromium.executable_path
exit(not Path(path).exists())'
}

install_chromium() {
    if ! have apt-get; then
        .venv/bin/playwright install chromium
    # Ubuntu has no such package, only a stand-in for a snap.
    elif as_root apt-get update && apt-cache show chromium 2>/dev/null | grep -qx 'Package: chromium'; then
        apt_install chromium
    else
        .venv/bin/playwright install chromium && as_root .venv/bin/playwright install-deps chromium
    fi
}

if ! have_postgres && ! { install_postgres && have_postgres; }; then
    echo "The tests need PostgreSQL's server. Install it, and put initdb on the PATH." >&2
    exit 1
fi
if ! have_chromium && ! { install_chromium && have_chromium; }; then
    echo "The tests need Chromium. Install it, and put it on the PATH as chromium." >&2
    exit 1
fi
