// Calls to a service, which are reviewed and sent with the files.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { mirage, openFile, press, publish, review, see } from "./driving.js";

const SERVER = new URL("../../../tests/tests/all/services/server.py", import.meta.url);

/** A workspace with the service `chat`, which writes what it is sent to the file `posts`. */
async function withChat() {
  const job = await mirage.workspace();
  const program = ["/usr/bin/python3", fileURLToPath(SERVER), job.directory];
  await mirage.run("service", "add", job.name, "chat", "--", ...program);
  return job;
}

test("a call shows its arguments, and is sent once it is approved", async (t) => {
  const job = await withChat();
  await job.exec("chat post --text 'the build is green'");
  const page = await review(t, job);
  await see(page, "the build is green");
  assert.equal(job.source("posts"), null);
  await press(page, "Approve all");
  await publish(page, "Published 1 path");
  assert.equal(job.source("posts"), "the build is green\n");
});

test("a call that has failed is sent again only on request, and can be dropped", async (t) => {
  const job = await withChat();
  await job.exec("chat post --text hello --then fail");
  await assert.rejects(mirage.run("sync", job.name));
  const page = await review(t, job);
  await openFile(page, "chat.post");
  await see(page, "The call was sent, and failed");
  await press(page, "Send again");
  await press(page.getByRole("dialog"), "Publish");
  await press(page.getByRole("dialog"), "Done");
  assert.equal(job.source("posts"), "hello\nhello\n");

  await press(page, "Drop the call");
  await press(page.getByRole("dialog"), "Discard");
  await see(page, "The change is discarded");
  assert.deepEqual(await job.staged(), []);
});
