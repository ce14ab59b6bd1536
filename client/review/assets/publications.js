// The list of publications, and reverting one.

import { call } from "./api.js";
import { confirmThen } from "./dialog.js";
import { block, button, el, fill, shortList } from "./dom.js";
import { byAndWhen, changeMark, count, time, who } from "./format.js";
import { icon } from "./icons.js";
import { emptyState, explain, failedState, loading, notice, toast } from "./notices.js";
import { goTo } from "./route.js";

/** @import { Context } from "./app.js" */

/** As many as the server lists. */
const MOST_PUBLICATIONS = 200;

/**
 * @param {Publication} publication
 * @param {Context} context
 */
function askToRevert({ workspace, number, files }, { workspaces }) {
  const text = `The old state of ${count(files, "path")} is staged, for review like any change. The sources stay as they are until you publish that.`;
  const title = `Revert publication ${number}?`;
  confirmThen(
    { title, text: [el("p", {}, text)], verb: "Stage the revert", style: "primary" },
    async () => {
      const reverted = await call("revert", { workspace, number });
      const conflicts = reverted.conflicts.length;
      const warning = conflicts > 0 ? `, with ${count(conflicts, "conflict")}` : "";
      toast(`Staged the revert of ${count(reverted.count, "path")}${warning}.`);
      // The revert of a deleted workspace's publication is staged in a new one.
      await workspaces.refresh();
      goTo({ workspace: reverted.workspace });
    },
  );
}

/**
 * The paths of a publication, which are fetched when the person first asks.
 * @param {Publication} publication
 */
function pathsOf({ workspace, number, files }) {
  const list = el("div", {}, loading("Loading…"));
  const details = el("details", {}, el("summary", {}, icon("chevron"), count(files, "path")), list);

  /** @param {PublishedFile} file */
  const describe = (file) => [
    changeMark(file),
    el("code", {}, file.moved_from && `${file.moved_from} → `, file.path),
    file.irreversible &&
      el("span", { class: "minus" }, ` cannot be reverted: ${file.irreversible}`),
  ];

  async function load() {
    try {
      fill(list, shortList(await call("published-files", { workspace, number }), describe, 1000));
    } catch (error) {
      fill(list, notice("danger", explain(error)));
    }
  }
  details.addEventListener("toggle", load, { once: true });
  return details;
}

/**
 * @param {Publication} publication
 * @param {boolean} namesWorkspace
 * @param {Context} context
 */
function card(publication, namesWorkspace, context) {
  const { number, message, approver, irreversible, expires } = publication;
  const [subject, ...rest] = message.trim().split("\n");
  const authors = [...new Set(publication.authors.map(who))];
  const revert = () => askToRevert(publication, context);
  return el(
    "article",
    { class: "card", "aria-label": `Publication ${number}` },
    el(
      "header",
      {},
      el("span", { class: "counter" }, `#${number}`),
      el("h2", { class: subject ? "" : "muted" }, subject || "No message"),
      namesWorkspace &&
        el("span", { class: "chip" }, publication.workspace_name ?? publication.workspace),
      context.may("write") && button("", revert, icon("revert"), "Revert"),
    ),
    rest.length > 0 && block(rest.join("\n").trim()),
    el(
      "p",
      { class: "muted" },
      ["Approved", byAndWhen(approver), ". "],
      authors.length > 0 && `Written by ${authors.join(", ")}. `,
      ["Kept until ", time(expires), "."],
    ),
    irreversible > 0 && notice("warning", `${count(irreversible, "path")} cannot be reverted.`),
    pathsOf(publication),
  );
}

/**
 * @param {WorkspaceInfo | null} workspace With null, those of every workspace, deleted ones too.
 * @param {Context} context
 */
export function publicationsView(workspace, context) {
  const element = el("div", { class: "feed" });

  async function load() {
    fill(element, loading("Loading the publications…"));
    try {
      /** @type {Publication[]} */
      const all = await call("publications", { workspace: workspace?.id }, context.signal);
      const hint = el("p", {}, "Each sync is listed here, and can be reverted while it is kept.");
      fill(
        element,
        all.map((publication) => card(publication, workspace === null, context)),
        all.length === 0 && emptyState("publish", "Nothing is published yet", hint),
        all.length === MOST_PUBLICATIONS && notice("info", "For older ones, use mirage log."),
      );
    } catch (error) {
      fill(element, failedState("The publications cannot be listed", error, load));
    }
  }
  load();
  return element;
}
