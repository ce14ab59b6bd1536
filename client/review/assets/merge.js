// The dialog that merges a fork into its parent, and settles the conflicts of that.

import { call } from "./api.js";
import { openDialog } from "./dialog.js";
import { button, el, fill, shortList } from "./dom.js";
import { byAndWhen, count, nameOf } from "./format.js";
import { explain, loading, notice, toast } from "./notices.js";
import { goTo } from "./route.js";

/**
 * @param {WorkspaceInfo} fork
 * @param {WorkspaceInfo} parent
 * @param {import("./app.js").Context} context
 */
export function openMerge(fork, parent, { workspaces }) {
  const forkName = nameOf(fork);
  const parentName = nameOf(parent);
  const dialog = openDialog(`Merge ${forkName} into ${parentName}`);
  const cancel = button("", dialog.close, "Cancel");

  /** @param {Merged["conflicts"]} conflicts */
  function showConflicts(conflicts) {
    const list = shortList(conflicts, ({ path, reason, ours, theirs }) => [
      el("code", {}, path),
      `: ${reason}`,
      el(
        "div",
        { class: "muted" },
        `In ${parentName}`,
        byAndWhen(ours),
        `; in ${forkName}`,
        byAndWhen(theirs),
      ),
    ]);
    const heading = el("strong", {}, `Nothing is merged: ${count(conflicts.length, "conflict")}.`);
    const advice = "Choose which side wins in every conflict. All else is merged either way.";
    fill(dialog.body, notice("danger", heading, list), el("p", {}, advice));
    fill(
      dialog.footer,
      cancel,
      button("", () => merge("ours"), `Keep ${parentName}`),
      button("", () => merge("theirs"), `Take ${forkName}`),
    );
  }

  /** @param {"report" | "ours" | "theirs"} resolution */
  async function merge(resolution) {
    fill(dialog.body, loading("Merging…"));
    fill(dialog.footer);
    try {
      /** @type {Merged} */
      const merged = await call("merge", { fork: fork.id, into: parent.id, resolution });
      if (merged.conflicts.length > 0) return showConflicts(merged.conflicts);
      dialog.close();
      toast(
        merged.count
          ? `Merged ${count(merged.count, "path")} into ${parentName}.`
          : "There was nothing to merge.",
      );
      workspaces.refresh();
      goTo({ workspace: parent.id });
    } catch (error) {
      fill(dialog.body, notice("danger", explain(error)));
      fill(dialog.footer, cancel);
    }
  }

  const text =
    `What ${forkName} has changed since it was forked is staged in ${parentName}, for review. ` +
    `What only ${parentName} has changed stays as it is. Nothing is published.`;
  fill(dialog.body, el("p", {}, text));
  fill(
    dialog.footer,
    cancel,
    button("primary", () => merge("report"), "Merge"),
  );
  cancel.focus();
}
