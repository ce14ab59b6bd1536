// The backend in the real deepagents, driven by a scripted model.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { createDeepAgent } from "deepagents";
import { MirageBackend } from "mirage-sdk/deepagents";
import { z } from "zod";

import { client, planes } from "./servers.js";
import { directoryWith, LATIN_1, PNG, PROJECT, TABLE } from "./task.js";

for (const prefix of ["LANGSMITH", "LANGCHAIN"]) {
  process.env[`${prefix}_TRACING`] = "false";
  process.env[`${prefix}_TRACING_V2`] = "false";
}

const mirage = await client(await planes());

/** It makes one call in each turn. */
class ScriptedModel extends BaseChatModel {
  constructor(calls) {
    super({});
    this.calls = calls.map(([name, args], index) => ({ id: `call${index}`, name, args }));
  }

  _llmType() {
    return "scripted";
  }

  bindTools() {
    return this;
  }

  async _generate() {
    const calls = this.calls.splice(0, 1);
    const message = new AIMessage({ content: calls.length ? "" : "done", tool_calls: calls });
    return { generations: [{ text: "", message }] };
  }
}

/** Has a model make these calls, and gives the replies that it was shown. */
async function converse(backend, calls, tools = []) {
  const agent = createDeepAgent({ model: new ScriptedModel(calls), backend, tools });
  const { messages } = await agent.invoke({ messages: [{ role: "user", content: "Go." }] });
  assert.equal(messages.at(-1).text, "done");
  return messages.filter(({ type }) => type === "tool").map(({ text }) => text);
}

async function start(files, mount = {}) {
  const directory = directoryWith(files);
  const workspace = await mirage.mount([
    { source: directory, prefix: "/p", mode: "exec", ...mount },
  ]);
  return { directory, workspace, backend: new MirageBackend(workspace, { cwd: "/p" }) };
}

test("a model edits and tests, and the user reviews and publishes", async () => {
  const { directory, workspace, backend } = await start(PROJECT);
  const [listed, failed, found, matched, read, , passed, , refused] = await converse(backend, [
    ["ls", { path: "/p" }],
    ["execute", { command: "bash test.sh" }],
    ["glob", { pattern: "**/add.*" }],
    ["grep", { pattern: "$1 - $2" }],
    ["read_file", { file_path: "/p/src/add.sh" }],
    ["edit_file", { file_path: "/p/src/add.sh", old_string: "$1 - $2", new_string: "$1 + $2" }],
    ["execute", { command: "bash test.sh" }],
    ["write_file", { file_path: "/p/notes/fix.md", content: "Mended.\n" }],
    ["execute", { command: "sync" }],
  ]);
  assert.match(listed, /^\/p\/src\/ \(directory\)\n\/p\/test.sh/);
  assert.match(failed, /failed with exit code 1/);
  assert.equal(found, "/p/src/add.sh");
  assert.match(matched, /\/p\/src\/add.sh:\n\s*2: .*echo/);
  assert.match(read, /add\(\) \{/);
  assert.match(passed, /^passed\n/);
  assert.match(refused, /staged and safe.*failed/s);
  assert.deepEqual(fs.readdirSync(directory), ["src", "test.sh"]);

  assert.match(await workspace.diff(), /^\+ {2}echo \$\(\(\$1 \+ \$2\)\)$/m);
  await workspace.sync();
  assert.match(fs.readFileSync(`${directory}/src/add.sh`, "utf8"), /\$1 \+ \$2/);
  assert.equal(fs.readFileSync(`${directory}/notes/fix.md`, "utf8"), "Mended.\n");
});

test("a large result is put aside where it can be read and is not published", async () => {
  const { workspace, backend } = await start({});
  const flood = tool(() => "line\n".repeat(30_000), { name: "flood", schema: z.object({}) });
  const file_path = "/large_tool_results/call0.txt";
  const calls = [
    ["flood", {}],
    ["read_file", { file_path, limit: 1 }],
  ];
  const [pointer, read] = await converse(backend, calls, [flood]);
  assert.ok(pointer.includes(file_path));
  assert.match(read, /30000.*\bline\b/s);
  assert.deepEqual(await workspace.status(), []);
});

test("an edit and a write keep the encoding, the mark and the line ends", async () => {
  const formats = {
    crlf: (text) => Buffer.from(text.replaceAll("\n", "\r\n")),
    marked: (text) => Buffer.from(`\uFEFF${text}`),
    little: (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf-16le"),
    big: (text) => Buffer.from(`\uFEFF${text}`, "utf-16le").swap16(),
  };
  const { workspace, backend } = await start({});
  for (const [name, stored] of Object.entries(formats)) {
    const path = `/p/${name}`;
    await workspace.writeFile(path, stored("é\nb\nc\n"));
    assert.equal((await backend.read(path)).content, "é\nb\nc\n");
    assert.equal((await backend.edit(path, "é\nb", "$&\nx\ny")).occurrences, 1);
    assert.deepEqual(await workspace.readFile(path), stored("$&\nx\ny\nc\n"));
    await backend.write(path, "all\nnew\n");
    assert.deepEqual(await workspace.readFile(path), stored("all\nnew\n"));
  }

  for (const rest of ["\r\nb\nc\r\n", "\r\r\nb\r\n"]) {
    await workspace.writeFile("/p/mixed", Buffer.from(`a${rest}`));
    await backend.edit("/p/mixed", "a", "z");
    assert.equal(String(await workspace.readFile("/p/mixed")), `z${rest}`);
  }
});

test("what is not text is neither shown nor changed as text", async () => {
  const files = { latin: LATIN_1, nul: "old\0", "dot.png": PNG, "fake.png": "GIFT_ID\n" };
  const { workspace, backend } = await start(files);
  for (const path of ["latin", "nul"]) {
    assert.match((await backend.read(path)).error, /EILSEQ/);
    assert.match((await backend.edit(path, "old", "new")).error, /EILSEQ/);
    assert.match((await backend.write(path, "new")).error, /EILSEQ/);
  }
  assert.deepEqual(await workspace.status(), []);
  assert.deepEqual((await backend.readRaw("latin")).data.content, LATIN_1);
  assert.deepEqual(await backend.read("dot.png"), { content: PNG, mimeType: "image/png" });
  assert.equal((await backend.read("fake.png")).mimeType, "text/plain");
  assert.equal((await backend.execute("cat nul")).output, "old\uFFFD");
});

test("an edit works on the stored file, and not on its preview", async () => {
  const { workspace, backend } = await start({ "t.csv": TABLE }, { previews: true });
  assert.doesNotMatch((await backend.execute("cat t.csv")).output, /row8999/);
  await backend.edit("t.csv", "row1.", "first");
  assert.equal(String(await workspace.readFile("/p/t.csv")), TABLE.replace("row1.", "first"));
  assert.match((await backend.read("t.csv@preview")).content, /first/);
  assert.match((await backend.edit("t.csv@preview", "first", "x")).error, /ENOENT/);
});

test("a write does not hide a view", async () => {
  const { workspace, backend } = await start({ "t.csv": TABLE });
  assert.match((await backend.write("t.csv@preview", "x")).error, /is a view/);
  assert.deepEqual(await workspace.status(), []);
  for (const path of ["me@example.txt", "t.csv@backup", "new/logo@2x"]) {
    assert.equal((await backend.write(path, "x")).error, undefined);
  }
});

test("a write does not replace what has changed since the model saw it", async () => {
  const { workspace, backend } = await start({ f: "one\n" });
  await backend.read("f");
  await workspace.writeFile("/p/f", "theirs\n", { append: true });
  assert.match((await backend.write("f", "two\n")).error, /has changed/);
  await backend.edit("f", "one", "two");
  assert.match((await backend.write("f", "two\n")).error, /has changed/);

  assert.equal((await backend.read("f")).content, "two\ntheirs\n");
  await backend.edit("f", "two", "three");
  await workspace.sync();
  assert.equal((await backend.write("f", "four\n")).error, undefined);
  assert.equal((await backend.write("f", "five\n")).error, undefined);
});

test("a write does not replace a file of which the model has read a part", async () => {
  const { backend } = await start({ f: "1\n2\n3\n" });
  await backend.read("f", 0, 1);
  await backend.read("f", 2, 1);
  assert.match((await backend.write("f", "1\n")).error, /read on from offset 1/);
  await backend.read("f", 1);
  assert.equal((await backend.write("f", "1\n")).error, undefined);
});

test("a write over an outside edit that nobody has read is a conflict", async () => {
  const { directory, workspace, backend } = await start({ f: "base\n" });
  await backend.execute("echo ours >> f");
  fs.writeFileSync(`${directory}/f`, "theirs\nbase\n");
  await workspace.sync({ resolution: "theirs" });
  await backend.write("f", "new\n");
  await assert.rejects(workspace.sync(), { code: "ESTALE" });
  assert.equal(fs.readFileSync(`${directory}/f`, "utf8"), "theirs\nbase\n");
});

test("a write after an outside edit is a conflict, unless the model has read that", async () => {
  const { directory, workspace, backend } = await start({ unread: "base\n", read: "base\n" });
  await backend.execute("cat read unread");
  for (const name of ["read", "unread"]) fs.writeFileSync(`${directory}/${name}`, "theirs\n");
  await backend.read("read");
  for (const name of ["read", "unread"]) await backend.write(name, "ours\n");
  await assert.rejects(workspace.sync(), { code: "ESTALE" });
  assert.equal(fs.readFileSync(`${directory}/read`, "utf8"), "ours\n");
  assert.equal(fs.readFileSync(`${directory}/unread`, "utf8"), "theirs\n");
});

test("an edit that cannot be published at once is not made twice", async () => {
  const directory = directoryWith({ f: "base\n" });
  const workspace = await mirage.mount([`${directory}@write:/p`], { syncPolicy: "immediate" });
  await workspace.readFile("/p/f");
  fs.writeFileSync(`${directory}/f`, "theirs\n");
  await assert.rejects(workspace.writeFile("/p/f", "a\n"), { code: "ESTALE" });
  assert.match((await new MirageBackend(workspace).edit("/p/f", "a", "ab")).error, /ESTALE/);
  assert.equal(String(await workspace.readFile("/p/f")), "ab\n");
});

test("edits to one file at the same time all arrive, and unclear ones are refused", async () => {
  const letters = [..."abcdefgh"];
  const { backend } = await start({ f: letters.join("-"), empty: "" });
  await Promise.all(letters.map((letter) => backend.edit("f", letter, letter.toUpperCase())));
  assert.match((await backend.edit("f", "-", "")).error, /7 times/);
  assert.match((await backend.edit("f", "z", "")).error, /not found/);
  assert.match((await backend.edit("f", "", "x")).error, /is empty/);
  assert.equal((await backend.edit("f", "-", "", true)).occurrences, 7);
  assert.equal((await backend.read("f")).content, "ABCDEFGH");
  assert.equal((await backend.edit("empty", "", "x")).occurrences, 1);
});

test("a file is read a page at a time", async () => {
  const { backend } = await start({ f: "1\n2\n3" });
  const { content, startLine, endLine, nextOffset, totalLines } = await backend.read("f", 1, 1);
  assert.deepEqual([content, startLine, endLine, nextOffset, totalLines], ["2\n", 2, 2, 2, 3]);
  assert.equal((await backend.read("f", 2)).nextOffset, undefined);
  assert.match((await backend.read("f", 3)).error, /past the last line/);
  assert.match((await backend.read("none")).error, /ENOENT/);
  assert.match((await backend.ls("f")).error, /ENOTDIR/);
});

test("glob and grep", async () => {
  const { backend } = await start({
    "a:1.ts": "-x.*\r\n",
    "d/b.js": "no\n-x.*\n",
    "d/e/c.ts": "-x.*\n-xy\n",
  });
  const names = async (...args) => (await backend.glob(...args)).files.map(({ path }) => path);
  assert.deepEqual(await names("*.ts"), ["/p/a:1.ts"]);
  assert.deepEqual(await names("d/**/*.{js,ts}"), ["/p/d/b.js", "/p/d/e/c.ts"]);
  assert.deepEqual(await names("/p/d/[!e].j?", "/"), ["/p/d/b.js"]);
  assert.deepEqual(await names("/p/d/b.js"), ["/p/d/b.js"]);
  assert.deepEqual(await names("none/*"), []);
  assert.match((await backend.glob("[z-a]")).error, /not a valid glob/);

  assert.deepEqual((await backend.grep("-x.*", "/p", "*.ts")).matches, [
    { path: "/p/a:1.ts", line: 1, text: "-x.*" },
    { path: "/p/d/e/c.ts", line: 1, text: "-x.*" },
  ]);
  assert.deepEqual((await backend.grep("-x", "/p", "d/*")).matches, [
    { path: "/p/d/b.js", line: 2, text: "-x.*" },
  ]);
  const capped = await backend.grep("-x", "/p", null, 3);
  assert.deepEqual([capped.matches.length, capped.truncated], [3, true]);
  assert.deepEqual(await backend.grep("absent"), { matches: [], truncated: false });
  assert.match((await backend.grep("absent\n")).error, /one line/);
  assert.match((await backend.grep("x", "/none")).error, /No such file/);
});

test("transfers are exact, and each file has its own failure", async () => {
  const { backend } = await start({});
  const uploaded = await backend.uploadFiles([
    ["/elsewhere", LATIN_1],
    ["/p/d/f", LATIN_1],
  ]);
  assert.deepEqual(
    uploaded.map(({ error }) => error),
    ["permission_denied", null],
  );
  const [file, directory] = await backend.downloadFiles(["/p/d/f", "/p/d"]);
  assert.deepEqual([file.content, directory.error], [LATIN_1, "is_directory"]);
  await backend.delete("/p/d");
  assert.equal((await backend.downloadFiles(["/p/d/f"]))[0].error, "file_not_found");
});

test("a script's time and output are limited, and leave to sync is not passed on", async () => {
  const { directory, workspace, backend } = await start({});
  const long = await backend.execute("seq 99999");
  assert.ok(long.truncated && long.output.length < 31_000);
  const hurried = new MirageBackend(workspace, { timeoutMs: 50 });
  assert.equal((await hurried.execute("sleep 600")).exitCode, 124);
  const allowed = new MirageBackend(workspace.forModel({ allowSync: true }));
  assert.equal((await allowed.execute("touch /p/f; sync")).exitCode, 1);
  assert.deepEqual(fs.readdirSync(directory), []);
});
