import assert from "node:assert/strict";
import { test } from "node:test";

import { ConflictError } from "mirage-sdk";

import { client, planes, scratch } from "./servers.js";

const mirage = await client(await planes());

const project = () => mirage.mount([`${scratch()}@write:/p`]);
const names = async (workspace, path) => (await workspace.list(path)).map((entry) => entry.path);
const write = (path, content, options) => ({ type: "writeFile", path, content, ...options });

test("changes are made in order, and undone as one step", async () => {
  const workspace = await project();
  await workspace.writeFile("/p/old", "old");
  const modified = new Date("2020-01-02T03:04:05Z");
  const skipped = await workspace.apply([
    { type: "mkdir", path: "/p/a/b", recursive: true },
    write("/p/a/b/f", "é"),
    write("/p/a/b/f", Buffer.from("xyz"), { append: true }),
    { type: "copyFile", path: "/p/a/b/f", to: "/p/a/copy" },
    { type: "rename", path: "/p/a/copy", to: "/p/moved" },
    { type: "symlink", path: "/p/link", target: "moved" },
    { type: "setAttributes", path: "/p/link", mode: 0o600, size: 3, modified },
    { type: "rm", path: "/p/a", recursive: true },
    { type: "rm", path: "/p/old" },
  ]);
  assert.deepEqual(skipped, []);
  assert.deepEqual(await names(workspace, "/p"), ["link", "moved"]);
  assert.equal(String(await workspace.readFile("/p/link")), "éx");
  const stat = await workspace.stat("/p/moved");
  assert.deepEqual([stat.mode, stat.modified], [0o600, modified]);

  await workspace.undo();
  assert.deepEqual(await names(workspace, "/p"), ["old"]);
});

test("one failure leaves everything as it was", async () => {
  const workspace = await project();
  const { version } = await workspace.writeFile("/p/a", "1");
  await workspace.writeFile("/p/a", "2");
  for (const [operation, expected] of [
    [
      { type: "rm", path: "/p/missing" },
      { code: "ENOENT", message: /\/p\/missing/ },
    ],
    [write("/p/a", "3", { exclusive: true }), { code: "EEXIST" }],
    [write("/p/a", "3", { expectedVersion: version }), ConflictError],
    [{ type: "chown", path: "/p/a" }, TypeError],
    [write("/p/a"), TypeError],
  ]) {
    await assert.rejects(workspace.apply([write("/p/new", ""), operation]), expected);
  }
  assert.deepEqual(await names(workspace, "/p"), ["a"]);
});

test("keepGoing skips only what fails", async () => {
  const workspace = await project();
  const operations = [write("/p/a", ""), write("/p/no/b", ""), write("/p/c", "")];
  const skipped = await workspace.apply(operations, { keepGoing: true });
  const summary = skipped.map(({ index, error }) => [index, error.code, error.path]);
  assert.deepEqual(summary, [[1, "ENOENT", "/p/no/b"]]);
  assert.deepEqual(await names(workspace, "/p"), ["a", "c"]);
  assert.deepEqual(await workspace.apply([]), []);
});
