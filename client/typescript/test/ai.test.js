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
    /- \/p: local:.*\(write\)/,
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
  assert.ok(long.stdout.length < 30_000 && long.stdout.endsWith("\n99999\n"));
  assert.ok(cut.length < 30_100 && cut.includes("The diff goes on"));
  assert.match(diff, /\+new\n$/);
  assert.match(refusal, /EROFS/);
  assert.ok(synced.published > 0);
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
  assert.notEqual(ran.exitCode, 0);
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
  assert.match(refused.stderr, /staged and safe/);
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
  assert.deepEqual([forced.exitCode, allowed.exitCode], [1, 0]);
  assert.equal(fs.readFileSync(`${directory}/x`, "utf8"), "theirs\n");
  assert.equal(fs.readFileSync(`${directory}/y`, "utf8"), "new\n");
});
