// The scenario that every SDK passes, against two servers and MinIO.

import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { test } from "node:test";

import { ConflictError } from "mirage-sdk";

import { client, eventually, minio, planes, running } from "./servers.js";

const MEGABYTES = Number(process.env.MIRAGE_SCENARIO_MB ?? 100);
const BUCKET = ["s3://data@write:/s3"];

test("mount, stream in and out, exec, cancel, conflict and sync", async () => {
  const mirage = await client(await planes({ AWS_ENDPOINT_URL: await minio() }));
  const [ours, theirs] = [await mirage.mount(BUCKET), await mirage.mount(BUCKET)];

  const [written, read, block] = [createHash("sha1"), createHash("sha1"), randomBytes(999_992)];
  function* content() {
    for (let index = 0; index < MEGABYTES; index++) {
      const piece = Buffer.concat([Buffer.from(String(index).padEnd(8)), block]);
      written.update(piece);
      yield piece;
    }
  }
  assert.equal((await ours.writeFile("/s3/big", content())).size, MEGABYTES * 1e6);

  const counted = await ours.exec("wc -c < /s3/big | tee /s3/note");
  assert.deepEqual([counted.stdout, counted.exitCode], [`${MEGABYTES * 1e6}\n`, 0]);

  const stop = new AbortController();
  const events = ours.stream("echo up; sleep 600; touch /s3/late", { signal: stop.signal });
  assert.equal(String((await events.next()).value.data), "up\n");
  await eventually(async () => (await running(mirage)).length === 1);
  stop.abort();
  await assert.rejects(events.next(), { name: "AbortError" });
  await eventually(async () => (await running(mirage)).length === 0);

  await theirs.writeFile("/s3/note", "theirs\n");
  await theirs.sync();
  const conflict = await ours.sync().catch((error) => error);
  assert.ok(conflict instanceof ConflictError, conflict);
  assert.deepEqual(conflict.report.results.map((it) => `${it.path} ${it.outcome}`).sort(), [
    "/s3/big published",
    "/s3/note conflict",
  ]);
  assert.equal(String(await theirs.readFile("/s3/note")), "theirs\n");

  await ours.sync({ resolution: "ours" });
  assert.deepEqual(await ours.status(), []);
  assert.equal(String(await theirs.readFile("/s3/note")), counted.stdout);
  for await (const piece of theirs.createReadStream("/s3/big")) read.update(piece);
  assert.equal(read.digest("hex"), written.digest("hex"));
});
