// Several replicas. Most are relays to one plane, which tell where each call went.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import dns from "node:dns/promises";
import { once } from "node:events";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import { test } from "node:test";
import { promisify } from "node:util";

import { atEnd, binary, client, environment, eventually, planes, relay } from "./servers.js";

const urls = await planes();
const direct = await client(urls);

const threeWaysTo = (url) => Promise.all([relay(url), relay(url), relay(url)]);
const listOf = (relays) => relays.map(({ url }) => url).join(",");

/** Makes a call about the workspace, and gives the relay that it took. */
async function relayOf(workspace, relays) {
  const path = `/${randomUUID()}`;
  await assert.rejects(workspace.stat(path), { code: "ENOENT" });
  return relays.find(({ saw }) => saw(path));
}

test("a workspace prefers the same data plane as it does in the Rust SDK", async () => {
  const relays = await threeWaysTo(urls.dataUrl);
  const mirage = await client({ ...urls, dataUrl: listOf(relays.toReversed()) });
  const env = environment({ MIRAGE_DATA_URL: listOf(relays), MIRAGE_COMMAND_URL: urls.commandUrl });
  for (let count = 0; count < 12; count++) {
    const { id } = await direct.mount([]);
    await promisify(execFile)(binary("mirage"), ["status", id], { env });
    const theirs = relays.filter(({ saw }) => saw(id));
    assert.deepEqual([await relayOf(mirage.workspace(id), relays)], theirs);
    assert.deepEqual([await relayOf(mirage.workspace(id).forModel(), relays)], theirs);
  }
});

test("calls go on at another replica, and come back to the preferred one", async () => {
  const relays = await threeWaysTo(urls.dataUrl);
  const mirage = await client({ ...urls, dataUrl: listOf(relays) });
  const workspace = await mirage.mount(["memory:/m"]);
  const preferred = await relayOf(workspace, relays);

  preferred.mute();
  const append = workspace.writeFile("/m/f", "once", { append: true });
  await eventually(async () => (await direct.workspace(workspace.id).list("/m")).length > 0);
  preferred.stop();
  await append;
  assert.equal(String(await workspace.readFile("/m/f")), "once");

  const back = await relay(urls.dataUrl, { port: Number(preferred.url.split(":")[1]) });
  await eventually(() => relayOf(workspace, [back]));
});

test("scripts are spread over the command planes that are up", async () => {
  const [first, second, down] = await threeWaysTo(urls.commandUrl);
  down.stop();
  const mirage = await client({ ...urls, commandUrl: listOf([down, first, second]) });
  const workspace = await mirage.mount(["memory:/m"]);
  for (let count = 0; count < 30; count++) await workspace.exec("echo ran >> /m/log");
  assert.equal(String(await workspace.readFile("/m/log")), "ran\n".repeat(30));
  assert.ok(first.saw("echo ran") && second.saw("echo ran"));
});

test("a script waits for a plane that is away, and is not repeated once it has started", async () => {
  const away = await relay(urls.commandUrl);
  away.stop();
  const spare = await relay(urls.commandUrl);
  spare.stop();
  const mirage = await client({ ...urls, commandUrl: listOf([away, spare]) });
  const workspace = await mirage.mount(["memory:/m"]);
  const script = workspace.exec("echo ran >> /m/log; sleep 600");
  const lost = assert.rejects(script, { code: "EHOSTUNREACH" });
  await workspace.list("/m");

  const back = await relay(urls.commandUrl, { port: Number(away.url.split(":")[1]) });
  await eventually(async () => (await workspace.list("/m")).length > 0);
  const other = await relay(urls.commandUrl, { port: Number(spare.url.split(":")[1]) });
  back.stop();
  await lost;
  assert.equal(other.saw("echo ran"), false);
});

test("a busy replica is passed over", async () => {
  const other = await planes({ MIRAGE_MAX_CALLS: "1" });
  const holder = (await (await client(other)).mount([])).stream("echo up; sleep 600");
  await holder.next();
  const busy = await relay(other.commandUrl);
  const mirage = await client({ ...urls, commandUrl: `${busy.url},${urls.commandUrl}` });
  const workspace = await mirage.mount([]);
  await eventually(async () => {
    assert.equal((await workspace.exec("echo in")).stdout, "in\n");
    return busy.saw("echo in");
  });
  await holder.return();
});

test("a replica that never answers is passed over, and a signal ends the wait for it", async () => {
  const sockets = [];
  const silent = net.createServer((socket) => sockets.push(socket));
  await once(silent.listen(0, "127.0.0.1"), "listening");
  atEnd(() => sockets.forEach((socket) => socket.destroy()) ?? silent.close());
  const url = `127.0.0.1:${silent.address().port}`;

  const mirage = await client({ ...urls, dataUrl: `${url},${urls.dataUrl}` });
  for (let count = 0; count < 30; count++) await mirage.workspaces();
  assert.equal(sockets.length, 1);

  const stuck = await client({ ...urls, dataUrl: url });
  const signal = AbortSignal.timeout(20);
  await assert.rejects(stuck.workspaces({ signal }), { name: "TimeoutError" });
});

test("each address of a name is a replica, and the name is looked up again", async (context) => {
  const first = await relay(urls.dataUrl);
  const port = Number(first.url.split(":")[1]);
  const second = await relay(urls.dataUrl, { host: "127.0.0.2", port });
  const third = await relay(urls.dataUrl, { host: "127.0.0.3", port });
  let addresses = ["127.0.0.1", "127.0.0.2"];
  context.mock.method(dns, "lookup", async () => addresses.map((address) => ({ address })));
  syncBuiltinESMExports();

  const byName = await client({ ...urls, dataUrl: `localhost:${port}` });
  const byAddress = await client({ ...urls, dataUrl: listOf([first, second]) });
  for (let count = 0; count < 12; count++) {
    const { id } = await direct.mount([]);
    const taken = await relayOf(byName.workspace(id), [first, second]);
    assert.equal(taken, await relayOf(byAddress.workspace(id), [first, second]));
  }

  addresses = ["127.0.0.3"];
  first.stop();
  second.stop();
  assert.equal(await relayOf(await byName.mount([]), [third]), third);
});
