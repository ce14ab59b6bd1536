// The tab of staged changes.
//
// The list that the person reviews never changes under them. If the agent writes meanwhile, a notice
// says so, and they choose when to see the new list.

import { call, poll } from "./api.js";
import { changeView } from "./change.js";
import { Decisions } from "./decisions.js";
import { button, el, fill } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";
import { bindKeys } from "./keys.js";
import { emptyState, failedState, loading, notice } from "./notices.js";
import { openPublish } from "./publish.js";
import { FileTree } from "./tree.js";
import { standingMark } from "./verdicts.js";

/**
 * How many paths are in only one of two lists, or have another id.
 * @param {Review} shown
 * @param {Review} latest
 */
function countDiffering(shown, latest) {
  const ids = new Map(shown.changes.map(({ path, id }) => [path, id]));
  let differing = 0;
  for (const { path, id } of latest.changes) {
    if (ids.get(path) !== id) differing++;
    ids.delete(path);
  }
  return differing + ids.size;
}

/** @param {Review} review */
function countConflicts(review) {
  return review.changes.filter(({ conflict }) => conflict).length;
}

/**
 * @param {WorkspaceInfo} info
 * @param {import("./app.js").Context} context
 */
export function changesView({ id: workspace }, context) {
  const { workspaces, may, signal } = context;
  const decisions = context.decisions.get(workspace) ?? new Decisions();
  context.decisions.set(workspace, decisions);
  /** @type {Review} */
  let review = { id: "", changes: [], authors: [] };
  let selection = new AbortController();
  /** Counts the reloads, so that an answer which one of them has overtaken is dropped. */
  let generation = 0;
  /** The id of the newer list that the notice tells of. */
  let announced = "";

  const tree = new FileTree(select, (change) => standingMark(decisions.standingOf(change)));
  const pane = el("div", { class: "pane" });
  const news = el("div", { class: "news" });
  const tally = el("span", { class: "tally" });
  const progress = el("progress", { "aria-label": "Reviewed" });
  const publishButton = button("primary", publish);
  const toolbar = el(
    "div",
    { class: "toolbar" },
    progress,
    tally,
    button("", approveListed, "Approve all"),
    publishButton,
  );
  const browser = el("div", { class: "browser" }, tree.element, pane);
  const element = el("div", { class: "tab" }, loading("Listing the changes…"));

  /** @param {Change} change */
  function select(change) {
    selection.abort();
    selection = new AbortController();
    const { changes, authors } = review;
    const surroundings = { workspace, changes, authors, decisions, may, reload };
    fill(pane, changeView(change, surroundings, AbortSignal.any([signal, selection.signal])));
    pane.scrollTop = 0;
  }

  function drawTally() {
    const standings = review.changes.map((change) => decisions.standingOf(change));
    const approved = standings.filter((it) => it === "approved" || it === "partial").length;
    const rejected = standings.filter((it) => it === "rejected").length;
    progress.max = standings.length || 1;
    progress.value = approved + rejected;
    const decided = `${approved.toLocaleString("en")} approved, ${rejected.toLocaleString("en")} rejected`;
    fill(
      tally,
      el("strong", {}, count(standings.length, "change")),
      el("span", { class: "muted" }, decided),
    );
    fill(
      publishButton,
      icon("publish"),
      approved ? `Publish ${approved.toLocaleString("en")}` : "Publish",
    );
    publishButton.disabled = approved === 0 || !may("publish");
    publishButton.title = may("publish")
      ? "Publish what is approved"
      : "Your token may not publish";
    tree.draw();
  }

  /** @param {Review} latest */
  function show(latest) {
    review = latest;
    announced = "";
    decisions.keepOnly(review.changes);
    fill(news);
    if (review.changes.length === 0) {
      selection.abort();
      tree.selected = null;
      const text = "Nothing is staged here. What an agent changes appears by itself.";
      fill(element, emptyState("check", "Nothing to review", el("p", {}, text)));
    } else {
      if (!browser.isConnected) fill(element, toolbar, news, browser);
      tree.show(review.changes);
      drawTally();
    }
    workspaces.noteChanges(workspace, review.changes);
  }

  async function reload() {
    const own = ++generation;
    try {
      const latest = await call("changes", { workspace }, signal);
      if (own !== generation) return;
      show(latest);
      // The first time, the sidebar's counts are as fresh as the list.
      if (own > 1) workspaces.refresh();
    } catch (error) {
      if (signal.aborted) return;
      fill(element, failedState("The changes cannot be listed", error, reload));
    }
  }

  async function lookForNews() {
    if (!review.id || document.querySelector("dialog[open]")) return;
    const own = generation;
    // The frame of the page reports a server that is away.
    /** @type {Review | null} */
    const latest = await call("changes", { workspace }, signal).catch(() => null);
    if (!latest || own !== generation) return;
    if (latest.id === review.id) {
      if (countConflicts(latest) !== countConflicts(review)) show(latest);
    } else if (review.changes.length === 0) {
      show(latest);
    } else if (latest.id !== announced) {
      announced = latest.id;
      const differing = count(countDiffering(review, latest), "path");
      const text = `The workspace has changed since this list was made, at ${differing}. `;
      fill(news, notice("warning", text, button("small", reload, "Show the latest")));
    }
  }

  /** Approves the files that pass the filter, but leaves alone what has been decided otherwise. */
  function approveListed() {
    const isOpen = (/** @type {Change} */ change) => !decisions.hasDecided(change);
    decisions.decide(tree.listed.filter(isOpen), "approved");
  }

  /** @param {import("./decisions.js").Verdict | null} verdict */
  function decideSelected(verdict) {
    if (!tree.selected) return;
    decisions.decide([tree.selected], verdict);
    if (verdict) tree.step(1);
  }

  function publish() {
    const approvals = decisions.approvals(review.changes);
    if (approvals.length === 0 || !may("publish")) return;
    const inPart = approvals.filter(({ hunks }) => hunks.length > 0).length;
    const staying = review.changes.length - approvals.length;
    const isAll = staying === 0 && inPart === 0;
    const summary = [
      `You have approved ${count(approvals.length, "change")}`,
      inPart > 0 ? `, ${inPart} of them in part.` : ".",
      isAll ? "" : " The rest stays staged.",
    ].join("");
    const approved = isAll ? { list: review.id } : { changes: approvals };
    openPublish({ workspace, approved, title: "Publish", summary, onfinished });

    /** @param {Set<string>} published */
    async function onfinished(published) {
      // What is left of a file that has gone out in part has a new id, which is no news.
      decisions.decide(
        review.changes.filter(({ path }) => published.has(path)),
        null,
      );
      await reload();
    }
  }

  decisions.addEventListener("change", drawTally, { signal });
  const keys = {
    a: () => decideSelected("approved"),
    r: () => decideSelected("rejected"),
    u: () => decideSelected(null),
    A: approveListed,
    p: publish,
  };
  bindKeys({ ...tree.keys(), ...keys }, signal);
  reload().then(() => poll(lookForNews, signal));
  return element;
}
