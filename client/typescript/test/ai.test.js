// The tools in the real AI SDK, driven by a scripted model.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { generateText, stepCountIs } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { tools } from "mirage-sdk/ai";

import { client, planes, scratch } from "./servers.js";

const mirage = await client(await planes());

/** Has a model make these calls one by one, and gives the outputs that it was shown. */
async function converse(tools, calls) {
  const turns = calls.map(([toolName, input], index) => [
    { type: "tool-call", toolCallId: String(index), toolName, input: JSON.stringify(input) },
  ]);
  const model = new MockLanguageModelV3({
    doGenerate: async () => ({
      finishReason: { unified: turns.length ? "tool-calls" : "stop" },
      content: turns.shift() ?? [{ type: "text", text: "done" }],
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    }),
  });
  const { text } = await generateText({ model, tools, prompt: "Go.", stopWhen: stepCountIs(20) });
  assert.equal(text, "done");
  const { prompt, tools: offered } = model.doGenerateCalls.at(-1);
  assert.match(
    offered.find(({ name }) => name === "shell").description,
    /- \/p: local:.*\(writable\)/,
  );
  return prompt.filter(({ role }) => role === "tool").map(({ content }) => content[0].output.value);
}

test("a model edits, reviews and publishes", async () => {
  const directory = scratch();
  const workspace = await mirage.mount([`${directory}@write:/p`]);
  const [, , , long, cut, , diff, refusal, synced] = await converse(
    await tools(workspace, { allowSync: true }),
    [
      ["write", { path: "/p/d/a.txt", content: "old\n" }],
      ["shell", { command: "cd /p/d" }],
      ["shell", { command: "sed -i s/old/new/ a.txt" }],
      ["shell", { command: "seq 99999 | tee long" }],
      ["diff", {}],
      ["undo", {}],
      ["diff", { paths: ["/p/d"] }],
      ["write", { path: "/elsewhere", content: "" }],
      ["sync", {}],
    ],
  );
  assert.ok(long.length < 30_000 && long.endsWith("\n99999\n"));
  assert.ok(cut.length < 30_000 && cut.includes("the whole output is in /tmp/"));
  assert.match(diff, /\+new\n$/);
  assert.match(refusal, /read-only/i);
  assert.match(synced, /published \/p\/d\/a.txt/);
  assert.deepEqual(fs.readdirSync(`${directory}/d`), ["a.txt"]);
  assert.equal(fs.readFileSync(`${directory}/d/a.txt`, "utf8"), "new\n");
});

test("under the policy manual, only the user publishes", async () => {
  const directory = scratch();
  const workspace = await mirage.mount([`${directory}@write:/p`], { syncPolicy: "manual" });
  await assert.rejects(tools(workspace, { sync: true }), { code: "EPERM" });
  const [ran] = await converse(await tools(workspace), [
    ["shell", { command: "touch /p/a; sync" }],
  ]);
  assert.match(ran, /\[exit code 1\]$/);
  await assert.rejects(workspace.forModel().sync(), { code: "EPERM" });
  assert.deepEqual(fs.readdirSync(directory), []);
  await workspace.sync();
  assert.deepEqual(fs.readdirSync(directory), ["a"]);
});

test("without leave a model cannot publish, and with it never over a conflict", async () => {
  const directory = scratch();
  fs.writeFileSync(`${directory}/x`, "base\n");
  const workspace = await mirage.mount([`${directory}@write:/p`]);
  const [refused] = await converse(await tools(workspace), [
    ["shell", { command: "echo ours >> /p/x; echo new > /p/y; sync" }],
  ]);
  assert.match(refused, /staged and safe/);
  await assert.rejects(workspace.forModel().sync(), { code: "EPERM" });
  await assert.rejects(workspace.forModel().forModel({ allowSync: true }).sync(), {
    code: "EPERM",
  });
  assert.deepEqual(fs.readdirSync(directory), ["x"]);

  fs.writeFileSync(`${directory}/x`, "theirs\n");
  const [forced, allowed] = await converse(await tools(workspace, { allowSync: true }), [
    ["shell", { command: "sync --ours" }],
    ["shell", { command: "sync /p/y" }],
  ]);
  assert.match(forced, /\[exit code 1\]$/);
  assert.doesNotMatch(allowed, /exit code 1/);
  assert.equal(fs.readFileSync(`${directory}/x`, "utf8"), "theirs\n");
  assert.equal(fs.readFileSync(`${directory}/y`, "utf8"), "new\n");
});

test("a model sees an image, and cannot edit what has changed since it read it", async () => {
  const directory = scratch();
  const gif = "R0lGODlhAQABAIAAAAAAAAAAACwAAAAAAQABAAACAkQBADs=";
  fs.writeFileSync(`${directory}/dot.gif`, Buffer.from(gif, "base64"));
  fs.writeFileSync(`${directory}/a`, "one\r\n");
  const workspace = await mirage.mount([`${directory}@write:/p`]);
  const [image, text, , stale] = await converse(await tools(workspace), [
    ["read", { path: "/p/dot.gif" }],
    ["read", { path: "/p/a" }],
    ["shell", { command: "echo two >> /p/a" }],
    ["edit", { path: "/p/a", old_string: "one", new_string: "1" }],
  ]);
  assert.deepEqual(image, [{ type: "image-data", data: gif, mediaType: "image/gif" }]);
  assert.equal(text, "1\tone\n");
  assert.match(stale, /changed since you read it/);
});

test("edits that are sent at once all land", async () => {
  const workspace = await mirage.mount(["memory:/m"]);
  await workspace.writeFile("/m/a", "abcdef");
  const toolbox = workspace.toolbox();
  await toolbox.run("read", { path: "/m/a" });
  const edit = (it) => toolbox.run("edit", { path: "/m/a", old: it, new: it.toUpperCase() });
  await Promise.all([..."abcdef"].map(edit));
  assert.equal(String(await workspace.readFile("/m/a")), "ABCDEF");
});
