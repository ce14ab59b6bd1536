import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { CheckError, ConflictError, MergeConflictError } from "mirage-sdk";

import { client, planes, scratch } from "./servers.js";

const token = "operator-of-the-teams";
const urls = await planes({
  MIRAGE_ADMIN_TOKEN: token,
  MIRAGE_SERVICE_TOKEN: "command-plane-of-teams",
});
const mirage = await client({ ...urls, token });
const LINES = Array.from({ length: 30 }, (_, index) => `${index + 1}\n`).join("");

/** A workspace with /p/list, and a way to read that file's source. */
async function project() {
  const directory = scratch();
  fs.writeFileSync(`${directory}/list`, LINES);
  const team = await mirage.mount([`${directory}@write:/p`]);
  return [team, () => fs.readFileSync(`${directory}/list`, "utf8")];
}

async function forked(team, agentId, script) {
  const fork = await team.fork();
  await fork.exec(script, { agentId });
  return fork;
}

test("forks are merged, blamed, published and reverted", async () => {
  const [team, source] = await project();
  const first = await forked(team, "ann", "sed -i 2s/.*/two/ /p/list");
  const second = await forked(team, "bob", "sed -i 29s/.*/last/ /p/list");
  assert.equal((await first.info()).parent, team.id);
  assert.match(await first.diff({ against: second.id }), /^\+two$/m);
  assert.deepEqual((await team.merge([first, second.id])).paths, ["/p/list"]);
  assert.deepEqual(await team.undo(), await team.redo());
  const review = await team.review();
  const labels = review.changes[0].authors.map(({ label }) => label);
  assert.deepEqual(labels, ["ann", "bob"]);
  assert.equal((await team.sync({ dryRun: true })).publication, undefined);
  assert.equal((await team.sync({ expect: review.id, message: "both" })).publication, 1);
  const blamed = (await team.blame("/p/list")).filter(({ author }) => author);
  assert.deepEqual(
    blamed.map(({ text, author }) => `${author.label} ${text}`),
    ["ann two\n", "bob last\n"],
  );

  await team.destroy();
  assert.equal((await team.publications())[0].message, "both");
  assert.equal((await mirage.publications({ limit: 1 }))[0].workspace, team.id);
  assert.equal((await team.publishedFiles())[0].path, "/p/list");
  await mirage.workspace((await team.revert()).workspace).sync();
  assert.equal(source(), LINES);
});

test("a merge conflict is thrown, and can be settled", async () => {
  const [team] = await project();
  const fork = await forked(team, "ann", "sed -i 2s/.*/theirs/ /p/list");
  await team.exec("sed -i 2s/.*/ours/ /p/list");
  assert.equal((await team.merge([fork], { paths: [] })).count, 0);
  await assert.rejects(
    team.merge([fork]),
    (error) => error instanceof MergeConflictError && error.conflicts[0].theirs.label === "ann",
  );
  await team.merge([fork], { resolution: "theirs" });
  assert.match(String(await team.readFile("/p/list")), /^1\ntheirs\n/);
});

test("only what was approved is published", async () => {
  const [team, source] = await project();
  await team.exec("sed -i -e 1s/.*/first/ -e 30s/.*/last/ /p/list");
  const [shown] = await team.fileDiffs();
  await team.sync({ approvals: [] });
  await team.sync({ approvals: [{ ...shown, onlyHunks: [] }] });
  await assert.rejects(team.sync({ expect: "" }), { code: "EINVAL" });
  assert.equal(source(), LINES);
  await team.sync({ approvals: [{ ...shown, onlyHunks: shown.hunks.slice(0, 1) }] });
  assert.equal(source(), `first${LINES.slice(1)}`);

  const review = await team.review();
  await team.exec("echo more >> /p/list");
  await assert.rejects(team.sync({ expect: review.id }), ConflictError);
  await assert.rejects(team.sync({ approvals: review.changes }), ConflictError);
  assert.equal(source(), `first${LINES.slice(1)}`);
});

test("a sync runs the checks", async () => {
  const [team, source] = await project();
  const check = { name: "done", script: "! grep TODO /p/list" };
  await team.addCheck(check.name, check.script);
  assert.deepEqual(await team.checks(), [check]);
  await team.writeFile("/p/list", "TODO\n");
  assert.equal((await team.runCheck("done")).exitCode, 1);
  await assert.rejects(
    team.sync(),
    (error) => error instanceof CheckError && error.result.stdout === "TODO\n",
  );
  assert.equal(source(), LINES);
  await team.writeFile("/p/list", "fine\n");
  await team.sync();
  assert.equal(source(), "fine\n");
  await team.removeCheck("done");
  assert.deepEqual(await team.checks(), []);
});

test("a watch goes on from its cursor", async () => {
  const [team] = await project();
  const first = team.watch("/p");
  const { cursor } = (await first.next()).value;
  await first.return();
  await team.writeFile("/p/new", "x");
  for await (const { events } of team.watch("/p", { cursor })) {
    if (!events.length) continue;
    assert.deepEqual(events, [{ path: "/p/new", deleted: false, inSource: false }]);
    break;
  }
});

test("mounts come and go", async () => {
  const [team] = await project();
  const directory = scratch();
  await team.addMount(`${directory}@write:/more`);
  await team.writeFile("/more/a", "x");
  await assert.rejects(team.removeMount("/more"), { code: "EBUSY" });
  await team.sync();
  await team.removeMount("/more");
  assert.deepEqual(fs.readdirSync(directory), ["a"]);
  await assert.rejects(team.stat("/more"), { code: "ENOENT" });
});

test("tables are compared by their rows", async () => {
  const [team] = await project();
  await team.writeFile("/p/t.csv", "id,price\n1,3\n2,4\n");
  const fork = await team.fork();
  await fork.writeFile("/p/t.csv", "id,price,unit\n1,5,kg\n2,4,g\n");
  const { table } = await fork.compare("/p/t.csv", { against: team.id });
  assert.deepEqual(table.rows, [
    { number: 1, before: { id: "1", price: "3" }, after: { id: "1", price: "5", unit: "kg" } },
  ]);
  assert.equal((await fork.compare("/p/t.csv")).table.added, 2);
  await assert.rejects(fork.compare("/p/list"), { code: "EINVAL" });
});
