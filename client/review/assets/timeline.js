// The tab that follows the journal, newest first.

import { call, sleep, stream } from "./api.js";
import { confirmThen } from "./dialog.js";
import { block, button, el, fill, shortList } from "./dom.js";
import { count, duration, time, who } from "./format.js";
import { highlightShell } from "./highlight.js";
import { icon } from "./icons.js";
import { emptyState, explain, notice } from "./notices.js";

/** Older entries are dropped from the view, unless they still run. */
const MOST_ENTRIES = 300;

/** In milliseconds. */
const DAY = 24 * 60 * 60 * 1000;
const RECONNECT_PAUSE = 3000;
const DRAW_PAUSE = 50;

/** @param {JournalEntry} entry */
function actionOf({ action, state }) {
  if (action !== "Exec") return ` called ${action}`;
  return state === "running" ? " runs a script" : " ran a script";
}

/** @param {JournalEntry} entry */
function outcomeOf({ state, exit_code }) {
  if (state === "running") {
    return { style: "running", mark: el("span", { class: "spinner" }), words: state };
  }
  if (state === "done" && !exit_code) return { style: "passed", mark: icon("check"), words: "" };
  const words =
    state === "done" || (state === "failed" && exit_code) ? `exit code ${exit_code}` : state;
  return { style: "failed", mark: icon("cross"), words };
}

/**
 * @param {string} workspace
 * @param {JournalEntry} entry
 */
function askToCancel(workspace, { id, script }) {
  const question = {
    title: "Cancel this script?",
    text: [block(script, highlightShell)],
    verb: "Cancel the script",
    style: "danger",
  };
  confirmThen(question, () => call("cancel", { workspace, id }));
}

/**
 * @param {JournalEntry} entry
 * @param {(() => void) | false} cancel
 */
function card(entry, cancel) {
  const { style, mark, words } = outcomeOf(entry);
  const isRunning = entry.state === "running";
  const paths = el(
    "details",
    {},
    el("summary", {}, icon("chevron"), count(entry.path_count, "path")),
    shortList(entry.paths, (path) => el("code", {}, path)),
  );
  return el(
    "article",
    { class: `card entry ${style}` },
    el(
      "header",
      {},
      mark,
      el("h2", {}, who(entry), el("span", { class: "muted" }, actionOf(entry))),
      words && el("span", { class: "chip" }, words),
      el(
        "span",
        { class: "muted" },
        !isRunning && `${duration(entry.duration_us)} · `,
        time(entry.time),
      ),
      isRunning && cancel && button("small danger", cancel, "Cancel"),
    ),
    entry.script && block(entry.script, highlightShell),
    entry.error && el("p", { class: "minus" }, entry.error),
    entry.path_count > 0 && paths,
  );
}

/**
 * @param {WorkspaceInfo} info
 * @param {import("./app.js").Context} context
 */
export function timelineView({ id: workspace }, { may, signal }) {
  /** @type {Map<number, {entry: JournalEntry, card?: HTMLElement}>} */
  const entries = new Map();
  const problem = el("div");
  const cards = el("div", { class: "stack" });
  const ending = el("div");
  /** @type {string | undefined} */
  let since = new Date(Date.now() - DAY).toISOString();
  let connection = new AbortController();
  let isDrawDue = false;
  let hasDropped = false;

  function draw() {
    isDrawDue = false;
    const isRunning = (/** @type {JournalEntry} */ entry) => Number(entry.state === "running");
    const ordered = [...entries.values()].sort(
      ({ entry: a }, { entry: b }) =>
        isRunning(b) - isRunning(a) || Date.parse(b.time) - Date.parse(a.time) || b.id - a.id,
    );
    for (const { entry } of ordered.splice(MOST_ENTRIES)) {
      entries.delete(entry.id);
      hasDropped = true;
    }
    for (const item of ordered) {
      item.card ??= card(item.entry, may("exec") && (() => askToCancel(workspace, item.entry)));
    }
    fill(
      cards,
      ordered.map((item) => item.card),
    );
    const older = since && button("", showOlder, "Show more than the last day");
    if (hasDropped) fill(ending, notice("info", "For older entries, use mirage observe log."));
    else if (ordered.length > 0) fill(ending, older);
    else {
      fill(
        ending,
        emptyState(
          "clock",
          "Nothing has happened lately",
          el("p", {}, "Scripts appear here as they start."),
          older,
        ),
      );
    }
  }

  function drawSoon() {
    if (!isDrawDue) setTimeout(draw, DRAW_PAUSE);
    isDrawDue = true;
  }

  /** @param {JournalEntry} entry */
  function onentry(entry) {
    // After a reconnection every entry comes again.
    if (entries.get(entry.id)?.entry.state === entry.state) return;
    entries.set(entry.id, { entry });
    drawSoon();
  }

  function showOlder() {
    since = undefined;
    follow();
    draw();
  }

  /** A hidden tab lets go of its connection, since a browser has only six for all tabs. */
  async function follow() {
    connection.abort();
    connection = new AbortController();
    const own = AbortSignal.any([signal, connection.signal]);
    while (!own.aborted && !document.hidden) {
      try {
        fill(problem);
        await stream("journal", { workspace, since }, onentry, own);
      } catch (error) {
        if (!own.aborted) fill(problem, notice("danger", explain(error), " Retrying…"));
      }
      await sleep(RECONNECT_PAUSE);
    }
  }

  document.addEventListener("visibilitychange", follow, { signal });
  follow();
  // An empty journal sends nothing, so that is said once its entries have had time to come.
  sleep(10 * DRAW_PAUSE).then(drawSoon);
  return el("div", { class: "feed" }, problem, cards, ending);
}
