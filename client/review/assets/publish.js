// The dialog that publishes: first a dry run, then the checks and the sync, and then what came of it.

import { ApiError, call, isStale, stream } from "./api.js";
import { CheckList } from "./checks.js";
import { openDialog } from "./dialog.js";
import { button, el, fill, shortList } from "./dom.js";
import { conflictWords, count } from "./format.js";
import { explain, loading, notice } from "./notices.js";

/** In bytes. The data plane takes no longer message. */
const LONGEST_MESSAGE = 4096;

/** The dialog lists the checks itself, so it leaves out a dry run's warning of them. */
const PENDING_CHECKS = "these checks have yet to pass";

/** @param {SyncResult} result */
function describeProblem({ path, conflict, reason }) {
  const words = conflict ? [" ", conflictWords(conflict)] : [];
  return [el("code", {}, path), ...words, reason && `: ${reason}`];
}

/** All that a sync has reported so far. */
class Report {
  /** @type {Set<string>} */
  published = new Set();
  /** @type {SyncResult[]} */
  problems = [];
  /** @type {string[]} */
  warnings = [];
  /** @type {number | null} */
  publication = null;
  settled = 0;

  /** @param {SyncProgress} progress */
  add({ results, warnings, publication }) {
    for (const result of results) {
      if (result.conflict || result.reason) this.problems.push(result);
      else this.published.add(result.path);
    }
    this.warnings.push(...warnings.filter((warning) => !warning.startsWith(PENDING_CHECKS)));
    this.publication ??= publication;
    this.settled += results.length;
  }

  /** @param {string} verb What to say of the changes that have a problem. */
  notices(verb) {
    const heading = el("strong", {}, `${count(this.problems.length, "path")} ${verb}`);
    return [
      this.problems.length > 0 &&
        notice("danger", heading, shortList(this.problems, describeProblem)),
      this.warnings.length > 0 && notice("warning", shortList(this.warnings, explain)),
    ];
  }
}

/** @param {unknown} error */
function failure(error) {
  if (!isStale(error)) return notice("danger", explain(error));
  const heading = el("strong", {}, "The agent has written since you looked.");
  return notice("danger", heading, el("p", {}, explain(error)));
}

/**
 * @param {object} options
 * @param {string} options.workspace
 * @param {Approved} options.approved
 * @param {"ours" | "merge"} [options.resolution] How to settle a conflict. That has no dry run.
 * @param {string} options.title
 * @param {string} options.summary
 * @param {(published: Set<string>) => unknown} options.onfinished Called if the list is out of date.
 */
export function openPublish({ workspace, approved, resolution, title, summary, onfinished }) {
  const dialog = openDialog(title);
  const checks = new CheckList();
  const status = el("div", { class: "stack" });
  const message = el("textarea", { rows: "2", maxlength: String(LONGEST_MESSAGE), onkeydown });
  const allOrNothing = el("input", { type: "checkbox" });
  const fields = el(
    "fieldset",
    { class: "stack" },
    el("label", { class: "field" }, "Message", message),
    !resolution &&
      el("label", { class: "option" }, allOrNothing, "Publish nothing if any change cannot go"),
  );
  const cancel = button("", dialog.close, "Cancel");
  const confirm = button("primary", publish, "Publish");
  /** @type {Report | null} Set once the list behind the dialog is out of date. */
  let outcome = null;

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) confirm.click();
  }

  /** @param {string} label */
  function offerOnlyToClose(label) {
    const close = button("primary", dialog.close, label);
    fields.remove();
    fill(dialog.footer, close);
    close.focus();
  }

  async function rehearse() {
    fill(status, loading("Finding out what would happen…"));
    const report = new Report();
    try {
      const required = await call("checks", { workspace }, dialog.signal);
      checks.show(required);
      // A part of the changes is not what the checks have seen, so with checks it is always all or nothing.
      if (required.length > 0 && !resolution) {
        allOrNothing.checked = true;
        allOrNothing.disabled = true;
      }
      if (!resolution) {
        const request = { workspace, approved, dry_run: true };
        await stream("publish", request, (progress) => report.add(progress), dialog.signal);
      }
      const isClear = !resolution && report.problems.length + report.warnings.length === 0;
      const clear =
        isClear &&
        notice("success", "A dry run found no conflict, and nothing that could not be reverted.");
      fill(status, clear, report.notices("would stay staged:"));
      confirm.disabled = false;
    } catch (error) {
      outcome = report;
      fill(status, failure(error));
      offerOnlyToClose(isStale(error) ? "Show the latest" : "Close");
    }
  }

  async function publish() {
    const report = new Report();
    const bar = el("progress", { "aria-label": "Published" });
    const words = el("p", { class: "muted" }, "Publishing…");
    outcome = report;
    confirm.disabled = true;
    fields.disabled = true;
    fill(cancel, "Stop");
    fill(status, bar, words);

    /** @param {SyncProgress} progress */
    function onprogress(progress) {
      report.add(progress);
      if (progress.check) checks.update(progress.check);
      if (progress.total === 0) return;
      checks.passRest();
      bar.max = progress.total;
      bar.value = report.settled;
      fill(words, `${report.settled.toLocaleString("en")} of ${count(progress.total, "path")}`);
    }

    const request = {
      workspace,
      approved,
      resolution,
      message: message.value,
      all_or_nothing: allOrNothing.checked,
    };
    let failed = null;
    try {
      await stream("publish", request, onprogress, dialog.signal);
    } catch (error) {
      failed =
        error instanceof ApiError
          ? error
          : "the connection broke, so some changes may be published";
    }
    const number = report.publication ? ` as publication ${report.publication}` : "";
    const done = `Published ${count(report.published.size, "path")}${number}.`;
    fill(
      status,
      report.published.size > 0 && notice("success", done),
      failed && failure(failed),
      report.notices("could not be published:"),
    );
    offerOnlyToClose(isStale(failed) ? "Show the latest" : "Done");
  }

  dialog.signal.addEventListener("abort", () => outcome && onfinished(outcome.published));
  confirm.disabled = true;
  fill(dialog.body, el("p", {}, summary), checks.element, status, fields);
  fill(dialog.footer, cancel, confirm);
  message.focus();
  rehearse();
}
