// A change whose source has moved on, or a call that did not succeed, and the ways to settle that.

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

  if (conflict.call) {
    const resend = () =>
      openPublish({
        workspace,
        approved: { changes: [{ path, id, hunks: [] }] },
        resolution: "ours",
        title: "Send the call again",
        summary: "If the service has carried it out already, it will do so a second time.",
        onfinished: reload,
      });
    return notice(
      "danger",
      el("p", {}, el("strong", {}, "Not settled. "), "The call ", conflictWords(conflict), "."),
      el("p", {}, "Look in the service to see what has happened. Later calls wait for this one."),
      el(
        "div",
        { class: "actions" },
        may("publish") && button("", resend, "Send again"),
        may("write") && button("", discard, "Drop the call"),
      ),
    );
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
