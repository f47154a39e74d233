#!/bin/sh
# Usage: make-database-password.sh FOLDER
# Draws the database's password once. FOLDER/password is for PostgreSQL's image, and FOLDER/pgpass for libpq.
set -eu
cd "$1"
umask 077

if [ ! -s password ]; then
    python3 -c 'import secrets; print(secrets.token_hex(32))' > password.new
    mv password.new password
fi
printf '*:*:*:mitostudy:%s\n' "$(cat password)" > pgpass.new
mv pgpass.new pgpass
sync password pgpass .
