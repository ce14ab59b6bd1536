#!/usr/bin/env bash
# Packs the SDK and a `mirage` binary for this platform into DIR, and prints the tarball's path.
#
# usage: tarball.sh [DIR]
#   MIRAGE_BIN         the binary, in place of a release build
#   MIRAGE_GZIP_LEVEL  1 to 9, which `npm pack` does not let one choose
set -euo pipefail
out=$(realpath "${1:-.}")
binary=${MIRAGE_BIN:+$(realpath "$MIRAGE_BIN")}
cd "$(dirname "$0")/.."

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
package=$stage/package

if [[ -z $binary ]]; then
    cargo build --locked --release -p mirage-cli
    target=$(cargo metadata --no-deps --format-version 1 |
        node -p 'JSON.parse(fs.readFileSync(0)).target_directory')
    binary=$target/release/mirage
fi
mkdir -p "$package/bin"
install -s "$binary" "$package/bin/mirage"
node_modules/.bin/tsc --outDir "$package/dist" >&2
cp ../../LICENSE "$package"
cp ../../docs/typescript.md "$package/README.md"
node -p 'const { scripts, devDependencies, prettier, ...kept } = require("./package.json");
    const binary = { bin: { mirage: "bin/mirage" }, os: [process.platform], cpu: [process.arch] };
    JSON.stringify({ ...kept, ...binary }, null, 2)' >"$package/package.json"

tarball=$out/mirage-sdk-$(node -p 'require("./package.json").version').tgz
tar -C "$stage" -c package | gzip "-${MIRAGE_GZIP_LEVEL:-9}" >"$tarball"
echo "$tarball"
