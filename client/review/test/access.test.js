// Who gets in: the one-time link, tokens, other hosts and other origins.

import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import http from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { mirage, press, publish, see, visit } from "./driving.js";

/** A POST if it has a body. Unlike `fetch`, it can name any host. */
async function request(link, path, { headers, body } = {}) {
  const method = body === undefined ? "GET" : "POST";
  const sent = http.request(new URL(path, link), { method, headers, agent: false });
  sent.end(typeof body === "object" ? JSON.stringify(body) : body);
  const [response] = await once(sent, "response");
  return { status: response.statusCode, headers: response.headers, text: await text(response) };
}

const keyOf = (link) => new URLSearchParams(new URL(link).hash.slice(1)).get("key");
const bearer = (secret) => ({ authorization: `Bearer ${secret}` });

/** Uses a link up, and gives the headers of its session. */
async function signIn(link) {
  const reply = await request(link, "/api/exchange-link", { body: { key: keyOf(link) } });
  return bearer(JSON.parse(reply.text));
}

test("the link works once, and its session outlasts a reload without a cookie", async (t) => {
  const job = await mirage.workspace();
  const link = await mirage.review([job.name, "--no-open"]);
  const page = await visit(t, link);
  await see(page, "Nothing to review");
  assert.ok(!page.url().includes(keyOf(link)));
  await page.reload();
  await see(page, "Nothing to review");
  assert.deepEqual(await page.context().cookies(), []);

  await see(await visit(t, link), "This link has been used already");
  await see(await visit(t, new URL(link).origin), "This page needs its link");
});

test("the browser is started with the link", async () => {
  const server = http.createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const browser = join(mirage.root, "browser");
  const report = `fetch("http://127.0.0.1:${server.address().port}", {method: "POST", body: process.argv[2]})`;
  writeFileSync(browser, `#!${process.execPath}\n${report}`, { mode: 0o755 });
  const asked = once(server, "request");
  const link = await mirage.review([], { BROWSER: browser });
  const [incoming, response] = await asked;
  const opened = await text(incoming);
  response.end();
  server.close();
  assert.equal(opened, link);
});

test("a call needs the session's secret, and a wrong key does not use the link up", async () => {
  const link = await mirage.review(["--no-open"]);
  const wrongKey = await request(link, "/api/exchange-link", { body: { key: "0".repeat(64) } });
  assert.equal(wrongKey.status, 401);
  const longKey = await request(link, "/api/exchange-link", { body: { key: "0".repeat(2000) } });
  assert.match(longKey.text, /length limit/);
  for (const headers of [{}, bearer(""), bearer("wrong"), bearer(keyOf(link))]) {
    assert.equal((await request(link, "/api/workspaces", { headers, body: {} })).status, 401);
  }
  const headers = await signIn(link);
  assert.equal((await request(link, "/api/workspaces", { headers, body: {} })).status, 200);
});

test("other hosts and origins are refused, and every reply has the strict headers", async () => {
  const link = await mirage.review(["--no-open"]);
  const session = await signIn(link);
  const { origin, port } = new URL(link);
  const call = (more) =>
    request(link, "/api/workspaces", { headers: { ...session, ...more }, body: {} });
  const replies = [
    [200, await request(link, "/")],
    [200, await call({ origin })],
    [200, await call({ host: `localhost:${port}` })],
    [404, await request(link, "/missing.js")],
    [403, await request(link, "/", { headers: { host: `other.example:${port}` } })],
    [403, await call({ host: `other.example:${port}` })],
    [403, await call({ origin: "https://other.example" })],
    [403, await call({ origin: "http://127.0.0.1:1" })],
    [403, await call({ origin: "null" })],
  ];
  assert.deepEqual(
    replies.map(([, reply]) => reply.status),
    replies.map(([status]) => status),
  );
  for (const [, { headers }] of replies) {
    const policy = headers["content-security-policy"];
    assert.match(
      policy,
      /default-src 'none'; script-src 'self'; style-src 'self';.*frame-ancestors 'none'/,
    );
    assert.doesNotMatch(policy, /unsafe/);
    assert.equal(headers["x-content-type-options"], "nosniff");
    assert.equal(headers["access-control-allow-origin"], undefined);
  }
});

test("a request that approves nothing, or makes no sense, publishes nothing", async () => {
  const job = await mirage.workspace();
  await job.exec("echo new > a.txt");
  const link = await mirage.review(["--no-open"]);
  const headers = await signIn(link);
  const workspace = job.name;
  for (const body of [
    { workspace },
    { workspace, approved: { changes: [] } },
    { workspace, approved: { list: "" } },
    { workspace, approved: { list: "wrong" } },
    { workspace, approved: { changes: [{ path: "/d/a.txt", id: "" }] } },
    "{",
  ]) {
    const reply = await request(link, "/api/publish", { headers, body });
    assert.match(JSON.parse(reply.text).error.code, /EINVAL|ESTALE/);
  }
  assert.equal(job.source("a.txt"), null);
});

test("beyond loopback it needs --auth, and an origin is a bare URL", async () => {
  await assert.rejects(mirage.review(["--listen", "0.0.0.0:0"]), /cannot listen on 0\.0\.0\.0:0/);
  await assert.rejects(mirage.review(["--origin", "review.example"]), /an origin is/);
});

test("a person signs in with a token, and can do only what it allows", async (t) => {
  const job = await mirage.workspace({}, "shared");
  await mirage.workspace({}, "secret");
  await job.exec("echo new > a.txt");
  const mint = (agent, rights) =>
    mirage.run("token", "create", "--workspace", "shared", "--agent-id", agent, "--rights", rights);
  const reader = await mint("reader", "read");
  const approver = await mint("approver", "read,publish");
  // The server's own token must never stand in for a person's.
  const link = await mirage.review(["--auth"], { MIRAGE_TOKEN: approver });
  assert.equal(keyOf(link), null);
  assert.equal((await request(link, "/api/workspaces", { body: {} })).status, 401);
  const body = {
    workspace: "shared",
    approved: { list: await mirage.run("status", "shared", "--id") },
  };
  assert.match(
    (await request(link, "/api/publish", { headers: bearer(reader), body })).text,
    /EACCES/,
  );

  const page = await visit(t, link);
  const enter = async (token) => {
    await page.getByLabel("Token").fill(token);
    await press(page, "Sign in");
  };
  await enter("mistaken");
  await page.getByRole("alert").waitFor();
  await enter(reader);
  await press(page, "Approve file");
  assert.ok(await page.getByRole("button", { name: "Publish 1" }).isDisabled());
  assert.deepEqual(await page.locator(".workspaces .name").allTextContents(), ["shared"]);

  await press(page, "Sign out");
  await enter(approver);
  await press(page, "Approve file");
  await press(await publish(page, "Published 1 path"), "Done");
  assert.equal(
    JSON.parse(await mirage.run("log", "shared", "--json"))[0].approver.agent,
    "approver",
  );

  const tokens = JSON.parse(await mirage.run("token", "ls", "--json"));
  await mirage.run("token", "revoke", tokens.find(({ agent }) => agent === "approver").id);
  await see(page, "Sign in to Mirage");
});
