#!/usr/bin/env bash
# Records what a release stores, for tests/all/product/released.rs to open in every later one.
# usage: record.sh BINARIES OUT, where BINARIES has the release's three programs.
# It needs minio, curl and PostgreSQL, and root, since it runs PostgreSQL as nobody.
set -euo pipefail
binaries=$(realpath "$1")
mkdir -p "$2"
out=$(realpath "$2")
work=$(mktemp -d)
chmod 755 "$work"
cd "$work"
postgres=$(dirname "$(compgen -G '/usr/lib/postgresql/*/bin/initdb' | tail -1)")
servers=()
trap 'kill "${servers[@]}"; wait; rm -rf "$work"' EXIT

export PATH=$binaries:$PATH HOME=$work
export AWS_ACCESS_KEY_ID=mirage-test AWS_SECRET_ACCESS_KEY=mirage-test-secret AWS_REGION=us-east-1
export AWS_ENDPOINT_URL=http://127.0.0.1:17409 AWS_EC2_METADATA_DISABLED=true
export MIRAGE_ADMIN_TOKEN=planted-admin-token MIRAGE_SERVICE_TOKEN=planted-service-token
export MIRAGE_TOKEN=$MIRAGE_ADMIN_TOKEN
export MIRAGE_DATA_URL=http://127.0.0.1:17410 MIRAGE_COMMAND_URL=http://127.0.0.1:17411
database=postgres://mirage@127.0.0.1:17432/postgres

retry() {
    for _ in {1..100}; do
        "$@" &>/dev/null && return
        sleep 0.2
    done
    "$@"
}

put() {
    curl -fsS -X PUT --aws-sigv4 "aws:amz:$AWS_REGION:s3" --data-binary "$2" \
        -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' \
        -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" "$AWS_ENDPOINT_URL/$1"
}

pack() {
    tar --owner=0 --group=0 --numeric-owner --sort=name --exclude=./cache -czf "$out/$1" -C "$2" .
}

# Fills the store that the flags name. The token's secret goes to NAME.token.
fill() {
    local name=$1 plane
    shift
    mirage-data-plane --listen 127.0.0.1:17410 "$@" &
    plane=$!
    retry mirage workspace ls
    mirage mount s3://data@write:/s3 --name job
    retry mirage exec job 'cat /s3/read'
    # shellcheck disable=SC2016
    mirage exec job 'cd /s3; colour=green; greet() { echo "hello $1"; }
        sed -i s/edited/changed/ edited; echo more >> appended; mv moved renamed; rm deleted
        mkdir directory; echo new > directory/new; ln directory/new twin; ln -s edited link
        yes blob | head -c 300000 > big; echo scratch > /tmp/scratch'
    mirage snapshot job before
    mirage fork job --name attempt
    mirage exec attempt 'echo forked >> edited'
    mirage exec job --agent-id last 'echo later > later'
    mirage token create --agent-id triage --workspace job --expires 3000000000 >"$out/$name.token"
    mirage snapshot export job - | gzip -n >"$out/export.tar.gz"
    kill "$plane"
    wait "$plane" || true
}

MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY MINIO_UPDATE=off \
    MINIO_BROWSER=off minio server drive --address 127.0.0.1:17409 >/dev/null &
servers+=($!)
retry put data ''
for key in appended deleted edited moved read; do
    put "data/$key" "$key"$'\n'
done
mirage-command-plane --listen 127.0.0.1:17411 --data-plane "$MIRAGE_DATA_URL" &
servers+=($!)

fill state --state state
pack state.tar.gz state

install -d -o nobody cluster
as_nobody=(setpriv --reuid nobody --regid nogroup --clear-groups)
"${as_nobody[@]}" "$postgres/initdb" -U mirage -E UTF8 --locale=C cluster >/dev/null
"${as_nobody[@]}" "$postgres/postgres" -D cluster -h 127.0.0.1 -k '' -p 17432 &
servers+=($!)
retry "$postgres/pg_isready" -d "$database"
fill postgres --state cache --metadata "$database" --blobs "$work/blobs"
# An older psql does not know \restrict.
"$postgres/pg_dump" --no-owner "$database" | grep -v '^\\.*restrict ' | gzip -n >"$out/postgres.sql.gz"
pack blobs.tar.gz blobs
