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

test("options after the prefix are refused, with the right spelling", () => {
  for (const [given, meant] of [
    ["./d:/x:rw", "./d@write:/x"],
    ["./d:/x/y:ro,z", "./d@read:/x/y"],
    ["./d#ttl:/x:rw", "./d@write#ttl:/x"],
    ["./d@read:/x:rw", "./d@write:/x"],
    ["./d@rw#lazy:/x#ttl", "./d@write#ttl:/x"],
    ["./d:/x@write", "./d@write:/x"],
    ["./d:/x@exec#ttl", "./d@exec#ttl:/x"],
    ["postgres://me:secret@host/db:/x#ttl", "postgres://***@host/db#ttl:/x"],
  ]) {
    assert.throws(
      () => parse(given),
      (error) => error.message.endsWith(`write "${meant}"`),
    );
  }
  assert.equal(parse("./d:/me@example.com").prefix, "/me@example.com");
});
