// Tokens, the journal, and the other calls of those who run agents.

import assert from "node:assert/strict";
import fs from "node:fs";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { ViewProviderService } from "mirage-sdk/v1/view_provider";

import { atEnd, client, minio, planes, scratch } from "./servers.js";

const token = "the-admin-token-of-this-test";
const urls = await planes({
  MIRAGE_ADMIN_TOKEN: token,
  MIRAGE_SERVICE_TOKEN: "the-service-token-of-this-test",
  AWS_ENDPOINT_URL: await minio(),
});
const mirage = await client({ ...urls, token });

test("a token is minted, listed and revoked", async () => {
  const { id } = await mirage.mount([]);
  const options = { rights: ["read"], workspaces: [id], agentId: "reader", lifetimeMs: 60_000 };
  const { secret, ...minted } = await mirage.tokens.create(options);
  assert.ok(Math.abs(minted.expires - minted.created - 60_000) < 2000);
  assert.deepEqual(await mirage.tokens.list(), [minted]);

  const reader = await client({ ...urls, token: secret });
  const { agentId, rights, workspaces } = await reader.identity();
  assert.deepEqual([agentId, rights, workspaces], ["reader", ["read"], [id]]);
  await assert.rejects(reader.identity({ rights: ["publish"] }), { code: "EACCES" });
  for (const wrong of [{ rights: [] }, { workspaces: [] }, { rights: ["all"] }]) {
    await assert.rejects(mirage.tokens.create(wrong), { code: "EINVAL" });
  }

  assert.equal(await mirage.tokens.revoke(minted.id), 1);
  await assert.rejects(reader.identity(), { code: "EKEYREJECTED" });
  assert.ok((await mirage.journal.list()).some(({ action }) => action === "RevokeToken"));
});

test("the journal is listed and followed, and a script in it is cancelled", async () => {
  const workspace = await mirage.mount([`${scratch()}@write:/p`]);
  await workspace.exec("echo hi > /p/a; exit 3", { agentId: "one" });
  const [entry, ...others] = await workspace.journal.list({ agent: "one" });
  assert.deepEqual([entry.state, entry.exitCode, entry.paths, others], ["done", 3, ["/p/a"], []]);
  assert.deepEqual(await workspace.journal.list({ path: "/p/b" }), []);
  assert.deepEqual(await workspace.journal.list({ since: new Date(Date.now() + 60_000) }), []);

  const script = workspace.exec("sleep 600", { agentId: "two" });
  const states = [];
  for await (const { id, state } of workspace.journal.follow({ agent: "two" })) {
    states.push(state);
    if (state !== "running") break;
    const { workspaces, cache } = await mirage.overview();
    const { running, unsynced } = workspaces.find(({ id }) => id === workspace.id);
    assert.deepEqual([running[0].id, unsynced], [id, 1]);
    assert.ok(cache.memoryLimit > 0);
    await workspace.journal.cancel(id);
  }
  assert.deepEqual(states, ["running", "cancelled"]);
  assert.notEqual((await script).exitCode, 0);
});

test("a session is listed and deleted", async () => {
  const workspace = await mirage.mount([]);
  await workspace.exec("x=1", { session: "s" });
  assert.equal((await workspace.sessions.list())[0].name, "s");
  await workspace.sessions.delete("s");
  assert.deepEqual(await workspace.sessions.list(), []);
});

test("a workspace is exported and imported, and a part of an archive is refused", async () => {
  const directory = scratch();
  fs.writeFileSync(`${directory}/a`, "base");
  const workspace = await mirage.mount([`${directory}@write:/p`]);
  await workspace.writeFile("/p/a", "ours");
  fs.writeFileSync(`${directory}/a`, "theirs");

  const { drifted } = await mirage.import(workspace.export(), { name: "copy" });
  assert.equal(String(await mirage.workspace("copy").readFile("/p/a")), "ours");
  assert.deepEqual(drifted, { paths: ["/p/a"], count: 1 });

  const half = (await buffer(workspace.export())).subarray(0, 1024);
  await assert.rejects(mirage.import(half), { code: "EINVAL" });
});

test("many files are read, a file is linked, and a policy is changed", async () => {
  const directory = scratch();
  const large = Buffer.alloc(3 << 20, "xy");
  const workspace = await mirage.mount([`${directory}@write:/p`]);
  await workspace.writeFile("/p/a", large);
  await workspace.link("/p/a", "/p/b");
  await workspace.writeFile("/p/b", "!", { append: true });
  await workspace.writeFile("/p/empty", "");
  await workspace.flush();
  const read = [];
  for await (const { path, content, error } of workspace.readMany(["/p/a", "/p/no", "/p/empty"])) {
    read.push([path, content?.length ?? error.code]);
  }
  assert.deepEqual(read, [
    ["/p/a", large.length + 1],
    ["/p/no", "ENOENT"],
    ["/p/empty", 0],
  ]);

  await workspace.setSyncPolicy("manual");
  assert.equal((await workspace.info()).syncPolicy, "manual");
  await workspace.destroy({ discard: true });
  assert.ok(Number.isInteger(await mirage.collect()));
});

test("a bucket is probed, and an object in it is presigned", async () => {
  const verdicts = async (mount) => (await mirage.probe(mount)).map(({ verdict }) => verdict);
  assert.ok((await verdicts("s3://missing:/s3")).includes("failed"));
  assert.equal((await verdicts("s3://data:/s3"))[0], "passed");

  const workspace = await mirage.mount(["s3://data@write:/s3"]);
  const upload = await workspace.presign("/s3/a", { write: true, lifetimeMs: 90_000 });
  assert.match(upload, /X-Amz-Expires=90\b/);
  await fetch(upload, { method: "PUT", body: "sent" });
  await workspace.refresh();
  assert.equal(await (await fetch(await workspace.presign("/s3/a"))).text(), "sent");
});

test("a custom command is added, listed and removed", async () => {
  const workspace = await mirage.mount([]);
  const runner = { case: "program", value: { argv: ["true"] } };
  await workspace.extensions.addCommand({ name: "mine", description: "Succeeds", runner });
  assert.equal((await workspace.extensions.commands())[0].description, "Succeeds");
  const listed = (await workspace.commands()).find(({ name }) => name === "mine");
  assert.deepEqual([listed.custom, listed.cost], [true, "expensive"]);
  await workspace.extensions.removeCommand("mine");
  assert.deepEqual(await workspace.extensions.commands(), []);
});

/** The URL of a provider that stores an edited view in capitals. */
async function shoutingProvider() {
  const { name, input, output } = ViewProviderService.method.storeView;
  const server = new Server();
  function store(call) {
    call.on("data", ({ event }) => {
      if (event.case !== "edited") return;
      call.write({ data: Buffer.from(Buffer.from(event.value).toString().toUpperCase()) });
    });
    call.on("end", () => call.end());
  }
  const encode = (reply) => Buffer.from(toBinary(output, create(output, reply)));
  const decode = (bytes) => fromBinary(input, bytes);
  server.register(`/${ViewProviderService.typeName}/${name}`, store, encode, decode, "bidi");
  atEnd(() => server.forceShutdown());
  const port = await new Promise((resolve) => {
    server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (_, port) => resolve(port));
  });
  return `http://127.0.0.1:${port}`;
}

test("a custom view is added, written and removed", async () => {
  const workspace = await mirage.mount(["memory:/m"]);
  const provider = { url: await shoutingProvider() };
  await workspace.extensions.addView({ extension: "x", name: "quiet", provider, writable: true });
  assert.equal((await workspace.extensions.views())[0].name, "quiet");

  const expectedVersion = await workspace.writeView("/m/a.x@quiet", "one");
  await workspace.writeView("/m/a.x@quiet", "two", { expectedVersion });
  const late = workspace.writeView("/m/a.x@quiet", "three", { expectedVersion });
  await assert.rejects(late, { code: "ESTALE" });
  assert.equal(String(await workspace.readFile("/m/a.x")), "TWO");

  await workspace.extensions.removeView("x", "quiet");
  assert.deepEqual(await workspace.extensions.views(), []);
});
