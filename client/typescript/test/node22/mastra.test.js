// The filesystem and the sandbox in the real Mastra, which needs Node 22, driven by a scripted model.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { MockLanguageModelV3 } from "ai/test";

import { client, planes, scratch } from "../servers.js";
import { directoryWith, LATIN_1, PNG, PROJECT, TABLE } from "../task.js";

// Set before Mastra is loaded.
process.env.MASTRA_TELEMETRY_DISABLED = "1";
const { Agent } = await import("@mastra/core/agent");
const { LocalFilesystem, Workspace } = await import("@mastra/core/workspace");
const { MirageFilesystem, MirageSandbox } = await import("mirage-sdk/mastra");

const mirage = await client(await planes());

async function start(files, mount = {}) {
  const directory = directoryWith(files);
  const workspace = await mirage.mount([
    { source: directory, prefix: "/p", mode: "exec", ...mount },
  ]);
  const filesystem = new MirageFilesystem(workspace, { cwd: "/p" });
  const sandbox = new MirageSandbox(workspace, { cwd: "/p" });
  return { directory, workspace, filesystem, sandbox };
}

/** Has a model make these calls one by one, and gives the replies that it was shown. */
async function converse({ filesystem, sandbox }, calls) {
  const turns = calls.map(([name, input], index) => ({
    type: "tool-call",
    toolCallId: String(index),
    toolName: `mastra_workspace_${name}`,
    input: JSON.stringify(input),
  }));
  const model = new MockLanguageModelV3({
    doGenerate: async () => ({
      finishReason: { unified: turns.length ? "tool-calls" : "stop" },
      content: [turns.shift() ?? { type: "text", text: "done" }],
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    }),
  });
  const workspace = new Workspace({ filesystem, sandbox });
  const agent = new Agent({ id: "coder", name: "coder", instructions: "Work.", model, workspace });
  const { text } = await agent.generate("Go.", { maxSteps: 20 });
  assert.equal(text, "done");
  await workspace.destroy();
  const replies = model.doGenerateCalls.at(-1).prompt.filter(({ role }) => role === "tool");
  return replies.flatMap(({ content }) => content.map(({ output }) => output.value));
}

test("a model edits and tests, and the user reviews and publishes", async () => {
  const parts = await start(PROJECT);
  const [listed, failed, matched, read, , passed, , refused] = await converse(parts, [
    ["list_files", { path: "." }],
    ["execute_command", { command: "bash test.sh" }],
    ["grep", { pattern: "1 - " }],
    ["read_file", { path: "src/add.sh" }],
    ["edit_file", { path: "src/add.sh", old_string: "$1 - $2", new_string: "$1 + $2" }],
    ["execute_command", { command: "bash test.sh | cat" }],
    ["write_file", { path: "/p/notes/fix.md", content: "Mended.\n" }],
    ["execute_command", { command: "sync" }],
  ]);
  const { directory, workspace } = parts;
  assert.match(listed, /add\.sh.*test\.sh/s);
  assert.match(failed, /Exit code: 1/);
  assert.match(matched, /src\/add\.sh:2:/);
  assert.match(read, /add\(\) \{/);
  assert.match(passed, /^passed\n/);
  assert.match(refused, /staged and safe.*Exit code: 1/s);
  assert.deepEqual(fs.readdirSync(directory), ["src", "test.sh"]);

  assert.match(await workspace.diff(), /^\+ {2}echo \$\(\(\$1 \+ \$2\)\)$/m);
  await workspace.sync();
  assert.match(fs.readFileSync(`${directory}/src/add.sh`, "utf8"), /\$1 \+ \$2/);
  assert.equal(fs.readFileSync(`${directory}/notes/fix.md`, "utf8"), "Mended.\n");
});

test("the tools damage no bytes that the model has not seen", async () => {
  const windows = "\uFEFFa\r\nold\r\n";
  const files = {
    "edited.txt": windows,
    "written.txt": windows,
    "mixed.txt": "a\r\nold\n",
    "latin.txt": LATIN_1,
    "t.csv": TABLE,
    "dot.png": PNG,
  };
  const parts = await start(files, { previews: true });
  const change = { old_string: "old", new_string: "x\ny" };
  const [image, edit, write, view] = await converse(parts, [
    ["read_file", { path: "dot.png" }],
    ["edit_file", { path: "latin.txt", ...change }],
    ["write_file", { path: "latin.txt", content: "caf\uFFFD\n" }],
    ["edit_file", { path: "t.csv@preview", old_string: "row2.", new_string: "x" }],
    ["edit_file", { path: "edited.txt", ...change }],
    ["edit_file", { path: "mixed.txt", ...change }],
    ["write_file", { path: "written.txt", content: "all\nnew\n" }],
    ["edit_file", { path: "t.csv", old_string: "row1.", new_string: "first" }],
  ]);
  assert.ok(JSON.stringify(image).includes(PNG.toString("base64")));
  assert.match(edit, /EILSEQ/);
  assert.match(write, /EILSEQ/);
  assert.match(view, /not found/);

  const stored = (name) => parts.workspace.readFile(`/p/${name}`);
  assert.deepEqual(await stored("latin.txt"), LATIN_1);
  assert.equal(String(await stored("edited.txt")), "\uFEFFa\r\nx\r\ny\r\n");
  assert.equal(String(await stored("mixed.txt")), "a\r\nx\ny\n");
  assert.equal(String(await stored("written.txt")), "\uFEFFall\r\nnew\r\n");
  assert.equal(String(await stored("t.csv")), TABLE.replace("row1.", "first"));
});

test("an edit does not undo what another agent writes during it", async () => {
  const parts = await start({ f: "old\n" });
  const { workspace, filesystem } = parts;
  const readFile = filesystem.readFile.bind(filesystem);
  filesystem.readFile = async (...args) => {
    const content = await readFile(...args);
    await workspace.writeFile("/p/f", "theirs\n", { append: true });
    return content;
  };
  const change = { path: "f", old_string: "old", new_string: "new" };
  const [refused] = await converse(parts, [["edit_file", change]]);
  assert.match(refused, /has changed/);
  assert.equal(String(await workspace.readFile("/p/f")), "old\ntheirs\n");
});

test("the filesystem's own changes do not keep it from writing", async () => {
  const { filesystem } = await start({ f: "f", copied: "c", moved: "m" });
  const changes = [
    () => filesystem.appendFile("f", "+"),
    () => filesystem.copyFile("copied", "f"),
    () => filesystem.moveFile("moved", "f"),
  ];
  for (const change of changes) {
    await filesystem.readFile("f");
    await change();
    await filesystem.writeFile("f", "new");
  }
});

test("a write over an outside edit that the model has not read is a conflict", async () => {
  for (const content of ["ours\n", Buffer.from("ours\n")]) {
    const { directory, workspace, filesystem, sandbox } = await start({ f: "base\n" });
    await sandbox.executeCommand("cat f");
    fs.writeFileSync(`${directory}/f`, "theirs\n");
    await filesystem.writeFile("f", content);
    await assert.rejects(workspace.sync(), { code: "ESTALE" });
    assert.equal(fs.readFileSync(`${directory}/f`, "utf8"), "theirs\n");
  }
});

test("no write hides a view", async () => {
  const { workspace, filesystem } = await start({ "t.csv": TABLE, f: "" });
  const view = "t.csv@preview";
  await assert.rejects(filesystem.writeFile(view, "x"), /is a view/);
  await assert.rejects(filesystem.appendFile(view, "x"), /is a view/);
  await assert.rejects(filesystem.copyFile("f", view), /is a view/);
  await assert.rejects(filesystem.moveFile("f", view), /is a view/);
  assert.deepEqual(await workspace.status(), []);
});

test("the filesystem answers as Mastra's own does", async () => {
  const steps = [
    ["writeFile", "d/e/a.txt", "one"],
    ["writeFile", "d/e/a.txt", "two", { overwrite: false }],
    ["writeFile", "d/e/a.txt", "two", { expectedMtime: new Date(1) }],
    ["writeFile", "none/a.txt", "", { recursive: false }],
    ["writeFile", "d/b.bin", LATIN_1],
    ["appendFile", "d/e/a.txt", "+"],
    ["appendFile", "new/log", "+"],
    ["readFile", "d/e/a.txt", { encoding: "utf-8" }],
    ["readFile", "d/b.bin"],
    ["readFile", "d/b.bin", { encoding: "base64" }],
    ["readFile", "d"],
    ["readFile", "none"],
    ["stat", "none"],
    ["exists", "none"],
    ["exists", "d"],
    ["mkdir", "m/n"],
    ["mkdir", "m/n"],
    ["mkdir", "d/b.bin"],
    ["mkdir", "none/n", { recursive: false }],
    ["copyFile", "d/b.bin", "c/b.bin"],
    ["copyFile", "d/b.bin", "c/b.bin", { overwrite: false }],
    ["copyFile", "none", "c/x"],
    ["copyFile", "d", "tree"],
    ["copyFile", "d", "tree", { recursive: true }],
    ["moveFile", "c/b.bin", "moved/b.bin"],
    ["moveFile", "moved/b.bin", "d/b.bin", { overwrite: false }],
    ["moveFile", "none", "c/x"],
    ["readdir", "d"],
    ["readdir", "d", { extension: "txt" }],
    ["readdir", ".", { recursive: true, maxDepth: 1 }],
    ["readdir", "none"],
    ["readdir", "d/b.bin"],
    ["deleteFile", "d"],
    ["deleteFile", "none"],
    ["deleteFile", "none", { force: true }],
    ["deleteFile", "d/b.bin"],
    ["rmdir", "d"],
    ["rmdir", "d/e/a.txt"],
    ["rmdir", "none"],
    ["rmdir", "none", { force: true }],
    ["rmdir", "d", { recursive: true }],
    ["readdir", ".", { recursive: true }],
  ];
  async function outcome(filesystem, [method, ...args]) {
    try {
      const result = await filesystem[method](...args);
      if (!Array.isArray(result)) return result;
      return result.map(({ name, type }) => `${name} ${type}`).sort();
    } catch (error) {
      return error.name;
    }
  }
  const { filesystem } = await start({});
  const local = new LocalFilesystem({ basePath: scratch() });
  for (const step of steps) {
    const ours = await outcome(filesystem, step);
    assert.deepEqual([step, ours], [step, await outcome(local, step)]);
  }
  await assert.rejects(filesystem.writeFile("/elsewhere", ""), { name: "PermissionError" });
});

test("a command gets its arguments, directory and variables, and its output streams", async () => {
  const { sandbox } = await start(PROJECT);
  await sandbox.start();
  assert.equal(sandbox.status, "running");
  sandbox.setEnv(() => ({ A: "a", B: "hidden" }));
  let streamed = "";
  const options = { cwd: "src", env: { B: "b" }, onStdout: (text) => (streamed += text) };
  const echoed = await sandbox.executeCommand('echo "$PWD$A$B"', ["$(x); é"], options);
  assert.equal(echoed.stdout, "/p/srcab $(x); é\n");
  assert.equal(streamed, echoed.stdout);

  const cut = await sandbox.executeCommand("printf 'abcde\\0' >&2", [], { maxRetainedBytes: 2 });
  assert.deepEqual([cut.stderr, cut.stderrDroppedBytes], ["e\uFFFD", 4]);
});

test("a command ends at its timeout, or when it is aborted", async () => {
  const { sandbox } = await start({});
  assert.equal((await sandbox.executeCommand("sleep 600", [], { timeout: 50 })).timedOut, true);
  assert.equal((await sandbox.executeCommand("exit 124")).timedOut, false);

  const stop = new AbortController();
  const options = { abortSignal: stop.signal, onStdout: () => stop.abort() };
  const aborted = await sandbox.executeCommand("echo up; sleep 600", [], options);
  assert.deepEqual([aborted.stdout, aborted.killed, aborted.success], ["up\n", true, false]);
});
