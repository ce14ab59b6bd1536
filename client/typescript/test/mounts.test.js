import assert from "node:assert/strict";
import { test } from "node:test";

import { parse } from "../dist/mounts.js";

test("a mount is read as on the command line", () => {
  for (const [text, ...expected] of [
    ["local:/srv/data@exec:/", "local:/srv/data", "exec", undefined, "/"],
    ["s3://logs/a@b.c#ttl:/s3/x", "s3://logs/a@b.c", undefined, "ttl", "/s3/x"],
    ["github://o/r@main:/g", "github://o/r@main", undefined, undefined, "/g"],
    ["github://o/r@read@write#cached:/g", "github://o/r@read", "write", "cached", "/g"],
    ["slack://:/s", "slack://", undefined, undefined, "/s"],
  ]) {
    const { source, mode, consistency, prefix } = parse(text);
    assert.deepEqual([source, mode, consistency, prefix], expected);
  }
  assert.equal(parse("connection:logs@write:/l").connection, "logs");
  assert.throws(() => parse("postgres://me:secret@host/db"), /postgres:\/\/\*\*\*@host/);
});
