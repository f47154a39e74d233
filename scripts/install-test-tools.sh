#!/bin/sh
# Installs PostgreSQL's server and Chromium from the system's packages, where they are missing.
# It needs no Python, so it runs while pip does. Where the system has no Chromium, the Makefile takes Playwright's.
set -eu

have() { command -v "$1" >/dev/null; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

have_postgres() {
    have initdb || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1
}

if have apt-get; then
    if ! have_postgres || ! have chromium-headless-shell; then
        as_root apt-get update --quiet
        have_postgres && packages= || packages=postgresql
        # It opens a page in far less time than the whole browser. Ubuntu has no such package.
        if apt-cache show chromium-headless-shell 2>/dev/null | grep -q '^Package:'; then
            packages="$packages chromium-headless-shell"
        fi
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends $packages
    fi
elif ! have_postgres && have dnf; then
    as_root dnf install --assumeyes postgresql-server
elif ! have_postgres && have brew; then
    brew install postgresql@17 && brew link postgresql@17
fi

if ! have_postgres; then
    echo "The tests need PostgreSQL's server. Install it, and put initdb on the PATH." >&2
    exit 1
fi
