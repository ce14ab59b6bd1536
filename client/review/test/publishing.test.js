// Approving and publishing, and what can get in the way.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  mirage,
  numberedLines,
  openFile,
  openTab,
  press,
  publish,
  review,
  see,
} from "./driving.js";

test("only approved files are published, and a publication can be reverted", async (t) => {
  const job = await mirage.workspace({ "a.txt": "old a\n", "b.txt": "old b\n" });
  await job.exec("echo new a > a.txt; echo new b > b.txt; echo new c > c.txt");
  const page = await review(t, job);
  await see(page, "old a");
  assert.ok(await page.getByRole("button", { name: "Publish" }).isDisabled());
  await page.keyboard.press("a");
  await see(page, "old b");
  await page.keyboard.press("r");
  await see(page, "1 approved, 1 rejected");
  await press(await publish(page, "Published 1 path as publication 1", "Renew a"), "Done");
  assert.deepEqual(
    ["a.txt", "b.txt", "c.txt"].map((name) => job.source(name)),
    ["new a\n", "old b\n", null],
  );

  await openFile(page, "c.txt");
  await press(page, "Discard");
  await press(page.getByRole("dialog"), "Discard");
  await see(page, "The change is discarded");
  assert.deepEqual(await job.staged(), ["/d/b.txt"]);

  await openTab(page, "Publications");
  await see(page, "Renew a");
  await press(page, "Revert");
  await press(page, "Stage the revert");
  await see(page, "2 changes");
  assert.equal(job.source("a.txt"), "new a\n");
  // It leaves alone the file that was rejected.
  await press(page, "Approve all");
  await publish(page, "Published 1 path as publication 2");
  assert.deepEqual([job.source("a.txt"), job.source("b.txt")], ["old a\n", "old b\n"]);
});

test("only approved hunks are published, and the others stay staged", async (t) => {
  const job = await mirage.workspace({ "f.txt": numberedLines() });
  await job.exec("sed -i -e '2s/.*/first/' -e '15s/.*/second/' -e '29s/.*/third/' f.txt");
  const page = await review(t, job);
  await page.getByRole("button", { name: "Approve hunk" }).nth(2).click();
  await page.keyboard.press("y");
  await page.keyboard.press("n");
  await press(await publish(page, "Published 1 path"), "Done");
  assert.equal(job.source("f.txt"), numberedLines({ 2: "first", 29: "third" }));
  await see(page, "0 approved");
  await see(page.locator(".hunk"), "second");
  assert.equal(await page.locator(".hunk").count(), 1);
});

test("an approval is stale once the agent has written the file again", async (t) => {
  const job = await mirage.workspace({ "a.txt": "old\n" });
  await job.exec("echo seen > a.txt; echo other > b.txt");
  const page = await review(t, job);
  await press(page, "Approve file");
  await job.exec("echo unseen >> a.txt; echo unseen >> b.txt");
  await see(page, "The workspace has changed since this list was made, at 2 paths");
  await openFile(page, "b.txt");
  await see(page, "This file has been written again");

  await press(page, "Publish 1");
  await see(page.getByRole("dialog"), "The agent has written since you looked");
  await press(page.getByRole("dialog"), "Show the latest");
  await see(page, "0 approved");
  await openFile(page, "a.txt");
  await see(page, "has been written since you decided");
  assert.equal(job.source("a.txt"), "old\n");
});

test("a write between the dry run and the sync publishes nothing", async (t) => {
  const job = await mirage.workspace();
  await job.exec("echo seen > a.txt");
  const page = await review(t, job);
  await press(page, "Approve all");
  await press(page, "Publish 1");
  const dialog = page.getByRole("dialog");
  await see(dialog, "A dry run found no conflict");
  await job.exec("echo unseen > b.txt");
  await press(dialog, "Publish");
  await see(dialog, "The agent has written since you looked");
  assert.deepEqual([job.source("a.txt"), job.source("b.txt")], [null, null]);
});

test("a conflict is settled by merging, by ours and by theirs", async (t) => {
  const names = ["both.txt", "ours.txt", "theirs.txt"];
  const job = await mirage.workspace(
    Object.fromEntries(names.map((name) => [name, numberedLines()])),
  );
  await job.exec("sed -i '2s/.*/staged/' *.txt");
  for (const name of names) job.writeSource(name, numberedLines({ 29: "outside" }));
  const page = await review(t, job);
  await press(page, "Approve all");
  await press(await publish(page, "3 paths could not be published"), "Done");
  await page.getByTitle("3 conflicts").waitFor();

  for (const [name, choice, left] of [
    ["both.txt", "Merge both", 2],
    ["ours.txt", "Keep ours", 1],
  ]) {
    await openFile(page, name);
    await press(page, choice);
    await press(page.getByRole("dialog"), "Publish");
    await see(page, "Published 1 path");
    await press(page, "Done");
    await see(page.locator(".tally"), `${left} change`);
  }
  await press(page, "Take theirs");
  await press(page.getByRole("dialog"), "Discard");
  await see(page, "Nothing to review");
  const expected = [{ 2: "staged", 29: "outside" }, { 2: "staged" }, { 29: "outside" }];
  assert.deepEqual(
    names.map((name) => job.source(name)),
    expected.map(numberedLines),
  );
});

test("a check that fails stops the sync and shows its output", async (t) => {
  const job = await mirage.workspace();
  await mirage.run("check", "add", job.name, "tidy", "! grep -r TODO /d");
  await job.exec("echo done > a.txt; echo 'TODO later' > b.txt");
  const page = await review(t, job);
  await press(page, "Approve all");
  const dialog = await publish(page, "failed with exit code 1");
  await see(dialog, "/d/b.txt:TODO later");
  await press(dialog, "Done");
  assert.equal(job.source("a.txt"), null);

  await openFile(page, "b.txt");
  await press(page, "Reject file");
  await see(await publish(page, "Published 1 path"), "passed");
  assert.deepEqual([job.source("a.txt"), job.source("b.txt")], ["done\n", null]);
});

test("a fork is compared with its parent and merged, with its conflict settled", async (t) => {
  const job = await mirage.workspace({ "f.txt": numberedLines() });
  const fork = await job.fork("attempt");
  await job.exec("sed -i '2s/.*/by parent/' f.txt");
  await fork.exec("sed -i '2s/.*/by fork/' f.txt; echo extra > new.txt");
  const page = await review(t, fork);
  await openTab(page, "Compare");
  await see(page.locator(".removed"), "by parent");
  await see(page.locator(".added"), "by fork");
  await press(page, `Merge attempt into ${job.name}`);
  await press(page.getByRole("dialog"), "Merge");
  await see(page, "Nothing is merged: 1 conflict");
  assert.deepEqual(await job.staged(), ["/d/f.txt"]);
  await press(page, "Take attempt");
  await see(page, "2 changes");
  assert.equal(await job.exec("sed -n 2p f.txt; cat new.txt"), "by fork\nextra");
  assert.equal(job.source("f.txt"), numberedLines());
});

test("the dry run says what could not be reverted, before anything is published", async (t) => {
  const job = await mirage.workspace({ "large.bin": Buffer.alloc(2 << 20) });
  await job.exec("echo small > large.bin");
  const page = await review(t, job);
  await press(page, "Approve all");
  await press(page, "Publish 1");
  await see(page.getByRole("dialog"), "/d/large.bin cannot be reverted once it is published");
  assert.equal(job.source("large.bin").length, 2 << 20);
});

test("moves, links, modes and folders are shown, and published by their own ids", async (t) => {
  const files = { "gone/f": "f\n", from: "1\n", over: "2\n", under: "3\n", tool: "4\n" };
  const job = await mirage.workspace(files);
  await job.exec(`rm -r gone; mv from renamed; mv over under; chmod 755 tool; ln -s tool shortcut
    mkdir -m 700 private; echo 5 > private/key`);
  await job.exec("echo 6 > unwanted");
  const page = await review(t, job);
  for (const [name, shown] of [
    ["gone/", "This folder is deleted"],
    ["renamed", "/d/from → /d/renamed"],
    ["under", "Line 1"],
    ["tool", "Its mode becomes 755"],
    ["shortcut", "A new symbolic link"],
    ["private/", "A new directory, with the mode 700"],
  ]) {
    await openFile(page, name);
    await see(page.locator(".file"), shown);
  }
  await openFile(page, "unwanted");
  await press(page, "Reject file");
  await press(page, "Approve all");
  await publish(page, "as publication 1");
  assert.deepEqual(await job.staged(), ["/d/unwanted"]);
  const names = ["gone", "from", "renamed", "over", "under", "shortcut", "private/key"];
  assert.deepEqual(
    names.map((name) => job.source(name)),
    [null, null, "1\n", null, "2\n", "4\n", "5\n"],
  );
});

test("the publication of a deleted workspace is reverted in a new one", async (t) => {
  const job = await mirage.workspace({ "a.txt": "old\n" });
  await job.exec("echo new > a.txt");
  await mirage.run("sync", job.name, "-m", "From a workspace that is gone");
  const page = await review(t, job);
  await mirage.run("kill", job.name);
  await see(page, "No such workspace");
  await page.getByRole("link", { name: "All publications" }).click();
  await press(page.getByRole("article").filter({ hasText: "that is gone" }), "Revert");
  await press(page, "Stage the revert");
  await press(page, "Approve all");
  await publish(page, "Published 1 path");
  assert.equal(job.source("a.txt"), "old\n");
});

test("discarding a folder drops no change that was not listed", async (t) => {
  const job = await mirage.workspace();
  await job.exec("mkdir -m 700 drafts; echo seen > drafts/seen.txt; echo kept > drafts.txt");
  const page = await review(t, job);
  const dialog = page.getByRole("dialog");
  await openFile(page, "drafts/");
  await job.exec("echo unseen >> drafts/seen.txt");
  await press(page, "Discard");
  await see(dialog, "/d/drafts/seen.txt");
  await press(dialog, "Discard");
  await see(dialog, "has changed since it was listed");
  assert.equal(await job.exec("cat drafts/seen.txt"), "seen\nunseen");

  await press(dialog, "Cancel");
  await page.reload();
  await openFile(page, "drafts/");
  await press(page, "Discard");
  await press(dialog, "Discard");
  await see(page, "The change is discarded");
  assert.deepEqual(await job.staged(), ["/d/drafts.txt"]);
});
