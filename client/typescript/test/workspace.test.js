import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import { describe, test } from "node:test";

import { ConflictError, quote, sh, SyncError } from "mirage-sdk";

import { client, eventually, minio, planes, relay, running, scratch } from "./servers.js";

const urls = await planes();
const mirage = await client(urls);
const MIB = Buffer.alloc(1 << 20, "x");

/** A workspace with a new directory at /p, which has a.txt. */
async function project(options) {
  const directory = scratch();
  fs.writeFileSync(`${directory}/a.txt`, "one\n");
  return [await mirage.mount([`${directory}@write:/p`], options), directory];
}

const text = async (workspace, path) => String(await workspace.readFile(path));
const idle = () => eventually(async () => !(await running(mirage)).length);

async function collect(events) {
  const all = { stdout: "", stderr: "" };
  for await (const { type, data, exitCode } of events) all[type] = exitCode ?? all[type] + data;
  return all;
}

describe("scripts", () => {
  test("take their options, and give bytes and text", async () => {
    const [workspace] = await project();
    const options = {
      args: ["$(x)"],
      env: { A: "é" },
      cwd: "/p",
      session: "s",
      stdin: Buffer.of(255),
    };
    const ran = await workspace.exec('echo "$1 $A $PWD" >&2; cat; B=kept; exit 3', options);
    assert.deepEqual(
      [ran.stderr, ran.stdoutBytes, ran.exitCode],
      ["$(x) é /p\n", Buffer.of(255), 3],
    );
    assert.equal((await workspace.exec("echo $B", { session: "s" })).stdout, "kept\n");
    assert.match((await workspace.exec("echo x > /p/b", { dryRun: true })).stdout, /^\+x$/m);
    await workspace.exec("echo x > /p/b; false", { atomic: true });
    assert.deepEqual(await workspace.status(), []);
  });

  test("name the file that has all of a long output", async () => {
    const [workspace] = await project();
    const { stdout, stdoutPath } = await workspace.exec("seq 9999", { outputBudget: 1000 });
    assert.ok(stdout.length <= 1000 && stdout.endsWith("9999\n"));
    assert.equal((await workspace.stat(stdoutPath)).size, 48888);
  });

  test("stop at a timeout, at a signal, and when their reader leaves", async () => {
    const [workspace] = await project();
    assert.equal((await workspace.exec("sleep 600", { timeoutMs: 50 })).exitCode, 124);
    const signal = AbortSignal.timeout(50);
    await assert.rejects(workspace.exec("sleep 600", { signal }), { name: "TimeoutError" });
    await assert.rejects(workspace.exec("touch /p/b", { signal }), { name: "TimeoutError" });
    for await (const event of workspace.stream("yes")) if (event.data) break;
    await idle();
    assert.deepEqual(await workspace.status(), []);
  });

  test("stream their input, and leave it alone unless they read it", async () => {
    const [workspace] = await project();
    const stdin = [MIB, MIB, "é"].values();
    const ignored = await collect(workspace.stream("echo a; echo b >&2; exit 4", { stdin }));
    assert.deepEqual(ignored, { stdout: "a\n", stderr: "b\n", exit: 4 });
    assert.equal((await collect(workspace.stream("cat", { stdin }))).stdout, `${MIB}${MIB}é`);
    assert.equal((await collect(workspace.stream("wc -c"))).stdout, "0\n");
  });

  test("do not take a broken input for a whole one", async () => {
    const [workspace] = await project();
    function* stdin(content) {
      yield content;
      throw new Error("torn");
    }
    for (const content of Array(10).fill(["", "half", MIB]).flat()) {
      const events = workspace.stream('x=$(cat); echo "$x" > /p/a.txt', { stdin: stdin(content) });
      await assert.rejects(collect(events), { message: "torn" });
    }
    await idle();
    assert.equal(await text(workspace, "/p/a.txt"), "one\n");
  });
});

describe("quoting", () => {
  const ascii = String.fromCharCode(...Array.from({ length: 127 }, (_, index) => index + 1));
  const attacks = ["$(touch /p/b)", "`touch /p/b`", "'; touch /p/b; '", '"; touch /p/b; "'];
  const texts = [
    "",
    "a b",
    "*",
    "~",
    "{a,b}",
    "if",
    "A=b",
    "é😀",
    " 1",
    "\nE\ntouch /p/b\n",
    ascii,
    ...attacks,
  ];

  test("keeps every text as one word", async () => {
    const [workspace] = await project();
    const { stdout } = await workspace.exec(sh`printf '%s\0' ${texts} ${7} \`echo \${x-y}\` \$`);
    assert.deepEqual(stdout.split("\0"), [...texts, "7", "y", "$", ""]);
  });

  test("runs nothing, even in the wrong place", async () => {
    const [workspace] = await project();
    for (const it of texts) {
      await workspace.exec(sh`echo "${it}" '${it}' "$(echo "${it}")" \`echo ${it}\` # ${it}`);
      await workspace.exec(`cat <<E\n${quote(it)}\nE`);
    }
    assert.deepEqual(await workspace.status(), []);
  });

  test("refuses what no word can be", () => {
    assert.throws(() => quote("a\0"), { code: "EINVAL" });
    assert.throws(() => sh`rm -r /p/${undefined}`, TypeError);
  });
});

describe("files", () => {
  test("are written, read, listed, moved and removed", async () => {
    const [workspace] = await project();
    await workspace.mkdir("/p/d/e", { recursive: true });
    await workspace.writeFile("/p/d/f", Buffer.of(0, 255), { mode: 0o600 });
    await workspace.writeFile("/p/d/f", "abc", { append: true });
    assert.deepEqual(
      await workspace.readFile("/p/d/f", { offset: 1, length: 2 }),
      Buffer.of(255, 97),
    );
    const { kind, size, mode, modified } = await workspace.stat("/p/d/f");
    assert.deepEqual([kind, size, mode, modified instanceof Date], ["file", 5, 0o600, true]);
    await workspace.copyFile("/p/d/f", "/p/d/g");
    await workspace.rename("/p/d/g", "/p/d/e/h");
    const paths = [];
    for await (const { path } of workspace.walk("/p/d")) paths.push(path);
    assert.deepEqual(paths, ["e", "e/h", "f"]);
    assert.deepEqual(
      (await workspace.list("/p/d")).map((it) => it.stat.kind),
      ["directory", "file"],
    );
    await workspace.rm("/p/d", { recursive: true });
    assert.deepEqual(await workspace.status(), []);
  });

  test("fail with Node's codes", async () => {
    const [workspace] = await project();
    await assert.rejects(workspace.readFile("/p/no"), { code: "ENOENT", path: "/p/no" });
    await assert.rejects(workspace.readFile("/p"), { code: "EISDIR" });
    await assert.rejects(workspace.writeFile("/p/a.txt", "", { exclusive: true }), {
      code: "EEXIST",
    });
    await assert.rejects(workspace.writeFile("/x", Array(99).fill(MIB)), { code: "EROFS" });
    await assert.rejects(mirage.workspace("none").exec("true"), { code: "ENOENT" });
    await assert.rejects(mirage.mount(["s3://logs"]), {
      code: "EINVAL",
      message: /expected SOURCE/,
    });
    await assert.rejects(mirage.mount(["memory@rw:/m"]), { message: /'rw'.*read, write, exec/ });
    const { version } = await workspace.stat("/p/a.txt");
    const write = () => workspace.writeFile("/p/a.txt", "two\n", { expectedVersion: version });
    await write();
    await assert.rejects(write(), ConflictError);
  });

  test("keep their content if a write is cut off", async () => {
    const [workspace, directory] = await project();
    const stop = new AbortController();
    async function* stalling() {
      yield MIB;
      stop.abort();
      await new Promise(() => {});
    }
    const aborted = workspace.writeFile("/p/a.txt", stalling(), { signal: stop.signal });
    await assert.rejects(aborted, { name: "AbortError" });
    const missing = fs.createReadStream(`${directory}/none`);
    await assert.rejects(workspace.writeFile("/p/a.txt", missing), { syscall: "open" });
    await assert.rejects(workspace.writeFile("/p/a.txt", [1, 2]), TypeError);
    assert.equal(await text(workspace, "/p/a.txt"), "one\n");
  });

  test("a slow reader holds the writer back, and no other call", async () => {
    const [workspace] = await project();
    let taken = 0;
    function* endless() {
      for (; ; taken++) yield MIB;
    }
    const events = workspace.stream("cat", { stdin: endless() });
    await events.next();
    for (let calls = 0, before = taken; calls < 100 && taken < 64; calls++) {
      await workspace.stat("/p");
      if (taken !== before) [calls, before] = [0, taken];
    }
    assert.ok(taken < 64, `${taken} MiB were taken`);
    await events.return();
  });
});

describe("changes", () => {
  test("are undone only by the agent that made them", async () => {
    const [workspace] = await project();
    const first = workspace.forAgent("première");
    const second = workspace.forAgent("second");
    await second.writeFile("/p/b", "2");
    await first.exec("echo 1 > /p/c");
    assert.deepEqual((await second.undo()).paths, ["/p/b"]);
    assert.equal(await text(workspace, "/p/c"), "1\n");
    await second.exec("echo 3 > /p/d");
    assert.deepEqual((await first.undo()).paths, ["/p/c"]);
    assert.equal(await text(workspace, "/p/d"), "3\n");
  });

  test("that are published are named by a restore", async () => {
    const [workspace] = await project();
    await workspace.snapshot("before");
    await workspace.writeFile("/p/a.txt", "two\n");
    await workspace.sync();
    assert.deepEqual(await workspace.restore("before"), { paths: ["/p/a.txt"], count: 1 });
  });

  test("to an object's metadata are staged and published", async () => {
    const withBucket = await client(await planes({ AWS_ENDPOINT_URL: await minio() }));
    const workspace = await withBucket.mount(["s3://data@write:/s3"]);
    await workspace.writeFile("/s3/a", "one");
    await workspace.setMetadata("/s3/a", { "content-type": "text/html", "user.x": "1" });
    await workspace.sync();
    assert.equal((await workspace.metadata("/s3/a"))["user.x"], "1");
    await workspace.setMetadata("/s3/a", { "user.x": null });
    await workspace.sync();
    const found = await workspace.metadata("/s3/a");
    assert.deepEqual([found["content-type"], found["user.x"]], ["text/html", undefined]);
  });

  test("are reviewed, forked, undone, restored and published", async () => {
    const [workspace, directory] = await project();
    await workspace.exec("echo two >> /p/a.txt");
    assert.deepEqual(
      (await workspace.status()).map((it) => [it.path, it.change, it.size]),
      [["/p/a.txt", "changed", 8]],
    );
    assert.match(await workspace.diff(), /^ one\n\+two\n$/m);
    await workspace.snapshot("s");
    const fork = await workspace.fork();
    assert.deepEqual(await workspace.undo(), { paths: ["/p/a.txt"], count: 1 });
    assert.equal(await workspace.diff(), "");
    assert.equal(await fork.reset({ paths: [] }), 0);
    assert.equal(await fork.reset(), 1);
    assert.deepEqual(await workspace.snapshots(), ["s"]);
    await workspace.restore("s");
    await workspace.deleteSnapshot("s");
    assert.deepEqual((await workspace.sync({ paths: [] })).results, []);
    fs.writeFileSync(`${directory}/a.txt`, "zero\none\n");
    await assert.rejects(workspace.sync(), {
      name: "ConflictError",
      code: "ESTALE",
      path: "/p/a.txt",
    });
    assert.equal((await workspace.sync({ resolution: "merge" })).results[0].outcome, "merged");
    assert.equal(fs.readFileSync(`${directory}/a.txt`, "utf8"), "zero\none\ntwo\n");
  });

  test("that cannot be published are thrown", async () => {
    const [workspace, directory] = await project();
    await workspace.writeFile("/p/b", "");
    fs.rmSync(directory, { recursive: true });
    await assert.rejects(workspace.sync(), SyncError);
  });

  test("keep a workspace from being disposed of", async () => {
    const [workspace] = await project({ name: "kept" });
    const exists = async () => (await mirage.workspaces()).some(({ name }) => name === "kept");
    await mirage.workspace("kept")[Symbol.asyncDispose]();
    await workspace.writeFile("/p/b", "");
    const [[warning]] = await Promise.all([once(process, "warning"), workspace.close()]);
    assert.match(warning.message, new RegExp(`mirage diff ${workspace.id}`));
    assert.ok(await exists());
    await workspace.sync();
    await workspace[Symbol.asyncDispose]();
    assert.ok(!(await exists()));
  });
});

describe("on a connection that breaks", () => {
  async function relayed() {
    const [direct] = await project();
    const [data, command] = [await relay(urls.dataUrl), await relay(urls.commandUrl)];
    const workspace = (await client({ dataUrl: data.url, commandUrl: command.url })).workspace(
      direct.id,
    );
    await Promise.all([workspace.info(), workspace.exec("true")]);
    const loseReply = (way, call, expected) => {
      way.mute();
      const done = eventually(
        async () => (await text(direct, "/p/a.txt").catch(() => "")) === expected,
      );
      return Promise.all([call(), done.then(way.cut)]);
    };
    return { direct, workspace, data, command, loseReply };
  }

  test("a change is sent again, and applied once", async () => {
    const { direct, workspace, data, loseReply } = await relayed();
    await loseReply(data, () => workspace.writeFile("/p/a.txt", "2", { append: true }), "one\n2");
    assert.equal(await text(direct, "/p/a.txt"), "one\n2");
    await loseReply(data, () => workspace.rm("/p/a.txt"), "");
  });

  test("a script is not run again", async () => {
    const { direct, workspace, command, loseReply } = await relayed();
    const lost = loseReply(command, () => workspace.exec("echo 2 >> /p/a.txt"), "one\n2\n");
    await assert.rejects(lost, { code: "EHOSTUNREACH" });
    assert.equal(await text(direct, "/p/a.txt"), "one\n2\n");
  });

  test("a read goes on where it was", async () => {
    const { direct, workspace, data } = await relayed();
    const content = Buffer.alloc(32 << 20, "0123456789a");
    await direct.writeFile("/p/big", content);
    const pieces = [];
    for await (const piece of workspace.createReadStream("/p/big", {
      offset: 1,
      length: 31 << 20,
    })) {
      if (pieces.push(piece) === 1) data.cut();
    }
    assert.ok(Buffer.concat(pieces).equals(content.subarray(1, 1 + (31 << 20))));
  });
});

test("a view reads like a file, and warns of what it leaves out", async () => {
  const [workspace, directory] = await project();
  fs.writeFileSync(`${directory}/t.csv`, "Sales\n\na,b\n1,2\n");
  const warned = once(process, "warning");
  assert.equal(await text(workspace, "/p/t.csv@typed"), '{"a":1,"b":2}\n');
  assert.match((await warned)[0].message, /line 1 .* is left out as a title/);
  assert.equal(String(await workspace.readFile("/p/t.csv@csv", { offset: 2, length: 3 })), "b\n1");
  await assert.rejects(workspace.readFile("/p/t.csv@xml"), { code: "ENOENT" });
});
