#!/bin/sh
# Installs the benchmarks' load generator, peers and browser from Debian's packages, where they are missing.
set -eu

missing=
for tool in wrk:wrk nginx:nginx-light vips:libvips-tools chromium:chromium; do
    command -v "${tool%:*}" >/dev/null || missing="$missing ${tool#*:}"
done
# The peer for registration imports Open3D, which needs this library.
/sbin/ldconfig -p | grep -q libusb-1.0 || missing="$missing libusb-1.0-0"
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "The benchmarks need what Debian calls:$missing" >&2
    exit 1
fi
[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
$sudo apt-get update --quiet
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends $missing
