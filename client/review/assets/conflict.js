// A change whose source has moved on, and the three ways to settle that.

import { button, el } from "./dom.js";
import { conflictWords } from "./format.js";
import { notice } from "./notices.js";
import { openPublish } from "./publish.js";

/**
 * @param {Change} change
 * @param {import("./change.js").Surroundings} surroundings
 * @param {() => void} discard
 */
export function conflictNotice({ path, id, conflict }, { workspace, may, reload }, discard) {
  if (!conflict) return null;

  /**
   * @param {"ours" | "merge"} resolution
   * @param {string} title
   * @param {string} effect
   */
  function settle(resolution, title, effect) {
    const approved = { changes: [{ path, id, hunks: [] }] };
    const summary = `${effect} This covers the whole file, whatever you have decided on its hunks.`;
    openPublish({ workspace, approved, resolution, title, summary, onfinished: reload });
  }

  const merge = () =>
    settle(
      "merge",
      "Merge and publish",
      `Both sides' lines of ${path} are published, unless they overlap.`,
    );
  const ours = () =>
    settle(
      "ours",
      "Publish over the source",
      `The staged ${path} replaces whatever the source has now.`,
    );
  return notice(
    "danger",
    el("p", {}, el("strong", {}, "Conflict. "), "The file ", conflictWords(conflict), "."),
    el("p", {}, "The difference below is from what the source has now."),
    el(
      "div",
      { class: "actions" },
      may("publish") && button("", merge, "Merge both"),
      may("publish") && button("", ours, "Keep ours"),
      may("write") && button("", discard, "Take theirs"),
    ),
  );
}
