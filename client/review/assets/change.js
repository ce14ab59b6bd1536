// One staged change under review: who made it, its difference, and what can be done with it.

import { call } from "./api.js";
import { conflictNotice } from "./conflict.js";
import { confirmThen } from "./dialog.js";
import { block, button, el, shortList } from "./dom.js";
import { fileView } from "./file.js";
import { count, time, who } from "./format.js";
import { highlightShell } from "./highlight.js";
import { icon } from "./icons.js";
import { emptyState, notice, toast } from "./notices.js";
import { fileVerdicts, hunkVerdicts } from "./verdicts.js";

/** A file that very many scripts have written names only the latest. */
const MOST_AUTHORS = 20;

/**
 * @typedef {object} Surroundings
 * @property {string} workspace Its id.
 * @property {Change[]} changes All that are listed.
 * @property {Author[]} authors Those of all the listed changes.
 * @property {import("./decisions.js").Decisions} decisions
 * @property {(right: string) => boolean} may
 * @property {() => Promise<void>} reload Lists the changes again.
 */

/** @param {Author} author */
function authorLine(author) {
  const summary = el(
    "summary",
    {},
    icon("terminal"),
    el("strong", {}, who(author)),
    el("code", { class: "name" }, author.script.trim().split("\n")[0] || "a call, with no script"),
    author.time && time(author.time),
  );
  return el("details", {}, summary, author.script && block(author.script, highlightShell));
}

/**
 * @param {Change} change
 * @param {Author[]} authors
 */
function authorsOf(change, authors) {
  const ids = new Set(change.author_ids);
  const own = authors.filter(({ id }) => ids.has(id));
  if (own.length === 0) return null;
  const earlier = own.length - MOST_AUTHORS;
  return el(
    "div",
    { class: "authors", "aria-label": "Made by" },
    earlier > 0 && el("p", { class: "muted" }, `The timeline has ${earlier} earlier scripts.`),
    own.slice(-MOST_AUTHORS).map(authorLine),
  );
}

/**
 * The changes that are at or below a path, or are moves from there.
 * @param {string} top
 * @param {Change[]} changes
 */
function droppedWith(top, changes) {
  /** @param {string | null | undefined} path */
  const isWithin = (path) => path === top || path?.startsWith(`${top}/`);
  return changes.filter(({ path, moved_from }) => isWithin(path) || isWithin(moved_from));
}

/**
 * @param {Change} change
 * @param {Surroundings} surroundings
 */
function askToDiscard({ path }, { workspace, changes, reload }) {
  const dropped = droppedWith(path, changes);
  const others = dropped.filter((change) => change.path !== path);
  const text = [
    el(
      "p",
      {},
      ["The staged change to ", el("code", {}, path)],
      " is dropped, and the workspace shows what the source has.",
      " A delete that waits for it, because the same script made both, is dropped too.",
    ),
    others.length > 0 &&
      notice(
        "warning",
        `This also drops ${count(others.length, "other change")}:`,
        shortList(others, (other) => el("code", {}, other.path)),
      ),
  ];
  const question = {
    title: "Discard this change?",
    text,
    verb: "Discard",
    style: "danger",
  };
  confirmThen(question, async () => {
    await call("discard", { workspace, path, ids: dropped.map(({ id }) => id) });
    toast("The change is discarded.");
    await reload();
  });
}

/**
 * @param {Change} change
 * @param {Surroundings} surroundings
 * @param {AbortSignal} signal
 */
export function changeView(change, surroundings, signal) {
  const { workspace, authors, decisions, may, reload } = surroundings;
  const discard = () => askToDiscard(change, surroundings);
  const actions = el(
    "div",
    { class: "actions" },
    may("write") && button("quiet", discard, icon("trash"), "Discard"),
    fileVerdicts(change, decisions, signal),
  );
  const above = [
    decisions.standingOf(change) === "outdated" &&
      notice("warning", "This file has been written since you decided on it. Look at it again."),
    conflictNotice(change, surroundings, discard),
    authorsOf(change, authors),
  ];
  const onstale = () =>
    emptyState(
      "warning",
      "This file has been written again",
      el("p", {}, "It is no longer the change that is listed, and that one cannot be published."),
      button("primary", reload, "Show the latest"),
    );
  const { path, moved_from, id } = change;
  const request = { workspace, path, moved_from, base: { change: id } };
  const hunkControls = hunkVerdicts(change, decisions, signal);
  return fileView(change, request, { actions, above, hunkControls, onstale }, signal);
}
