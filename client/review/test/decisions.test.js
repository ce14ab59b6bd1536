// What the page's decisions let it publish. These need no browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Decisions } from "../assets/decisions.js";
import { parsePatch } from "../assets/patch.js";

const change = { path: "/d/f", id: "one" };
const PATCH = `diff --git a/d/f b/d/f
--- a/d/f
+++ b/d/f
@@ -1 +1 @@
--- a line that looks like a header
+++ and another
@@ -9,0 +10,2 @@
+first
+second
`;
const hunks = parsePatch(PATCH, change.path).hunks.map(({ numbers }) => numbers);

test("a patch that is cut ends in a hunk that is not complete", () => {
  const parsed = parsePatch(PATCH.slice(0, -3), change.path, true);
  const outline = parsed.hunks.map(({ lines, isComplete }) => [lines.at(-1).text, isComplete]);
  assert.deepEqual(outline, [
    ["++ and another", true],
    ["seco", false],
  ]);
});

test("approving every loaded hunk approves the file only if all of it is loaded", () => {
  for (const isComplete of [true, false]) {
    const decisions = new Decisions();
    for (const hunk of hunks) decisions.decideHunk(change, hunk, "approved", { hunks, isComplete });
    assert.deepEqual(decisions.approvals([change]), [
      { ...change, hunks: isComplete ? [] : hunks },
    ]);
  }
});

test("a file with no approved hunk has no approval, which would mean all of it", () => {
  const decisions = new Decisions();
  decisions.decideHunk(change, hunks[0], "rejected", { hunks, isComplete: true });
  assert.deepEqual(decisions.approvals([change]), []);
});

test("rejecting a hunk of an approved file leaves its other hunks approved", () => {
  const decisions = new Decisions();
  decisions.decide([change], "approved");
  decisions.decideHunk(change, hunks[0], "rejected", { hunks, isComplete: true });
  assert.deepEqual(decisions.approvals([change]), [{ ...change, hunks: [hunks[1]] }]);
});

test("an approval does not pass to the next id of its path", () => {
  const decisions = new Decisions();
  decisions.decide([change], "approved");
  assert.deepEqual(decisions.approvals([{ ...change, id: "two" }]), []);
});

test("a rejected file still counts as decided once it has been written again", () => {
  const decisions = new Decisions();
  decisions.decide([change], "rejected");
  assert.ok(decisions.hasDecided({ ...change, id: "two" }));
  assert.ok(!decisions.hasDecided({ path: "/d/other", id: "three" }));
});
