import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { client, planes, scratch } from "./servers.js";

const token = "operator-of-the-services";
const urls = await planes({
  MIRAGE_ADMIN_TOKEN: token,
  MIRAGE_SERVICE_TOKEN: "command-plane-of-services",
});
const mirage = await client({ ...urls, token });
const SERVER = new URL("../../../tests/tests/all/services/server.py", import.meta.url);

function chat(home) {
  return { name: "chat", program: ["/usr/bin/python3", fileURLToPath(SERVER), home] };
}

test("a call is made or staged by its tool's rule", async () => {
  const home = scratch();
  const workspace = await mirage.mount([], { services: [chat(home)] });
  const rules = (await workspace.serviceTools("chat")).map(({ name, rule }) => `${name} ${rule}`);
  assert.deepEqual(rules, ["look allow", "post stage"]);
  const { result } = await workspace.callTool("chat", "look", { text: "a" });
  assert.equal(result.content[0].text, "a");
  const { stagedPath } = await workspace.callTool("chat", "post", { text: "b", then: "fail" });
  assert.equal((await workspace.status())[0].path, stagedPath);
  assert.equal(fs.existsSync(`${home}/posts`), false);
  await assert.rejects(workspace.sync(), /it was sent, and failed/);
  assert.equal(fs.readFileSync(`${home}/posts`, "utf8"), "b\n");
});

test("a service is added with its rules, and removed", async () => {
  const workspace = await mirage.mount([]);
  await workspace.addService({ ...chat(scratch()), tools: { post: "deny" }, timeoutMs: 30_000 });
  assert.deepEqual((await workspace.services())[0].tools, { post: "deny" });
  await assert.rejects(workspace.callTool("chat", "post", { text: "a" }), { code: "EPERM" });
  await workspace.removeService("chat");
  assert.deepEqual(await workspace.services(), []);
});
