// Numbers, times and names, as the page says them.

import { el } from "./dom.js";

/**
 * Such as "1 file" or "1,200 files".
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return count(bytes, "byte");
  if (bytes < 1e6) return `${(bytes / 1e3).toFixed(1)} kB`;
  if (bytes < 1e9) return `${(bytes / 1e6).toFixed(1)} MB`;
  return `${(bytes / 1e9).toFixed(1)} GB`;
}

/** @param {number} microseconds */
export function duration(microseconds) {
  if (microseconds < 1e6) return `${Math.ceil(microseconds / 1e3)} ms`;
  if (microseconds < 120e6) return `${(microseconds / 1e6).toFixed(1)} s`;
  return `${Math.round(microseconds / 60e6)} min`;
}

const HOUR = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DAY_AND_HOUR = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "short",
});

/**
 * The hour, with the day if that is not today.
 * @param {string} timestamp
 */
export function time(timestamp) {
  const date = new Date(timestamp);
  const isToday = date.toDateString() === new Date().toDateString();
  const text = (isToday ? HOUR : DAY_AND_HOUR).format(date);
  return el("time", { datetime: timestamp, title: date.toString() }, text);
}

/**
 * The agent of a credential, and the label that it gave itself.
 * @param {{agent: string, label: string}} author
 */
export function who({ agent, label }) {
  if (!agent) return "someone";
  return label ? `${agent} (${label})` : agent;
}

/**
 * Such as " by ci, 14:02", or as much of that as is known.
 * @param {Author | undefined} author
 */
export function byAndWhen(author) {
  const by = author?.agent && ` by ${who(author)}`;
  return el("span", {}, by, author?.time ? [" at ", time(author.time)] : []);
}

/** @param {{id: string, name: string | null}} workspace */
export function nameOf(workspace) {
  return workspace.name ?? workspace.id;
}

/**
 * One letter for what has become of a file or a row.
 * @param {Pick<ListedFile, "change" | "conflict">} file
 */
export function changeMark(file) {
  const word = file.conflict ? "conflict" : file.change;
  const letters = { added: "A", changed: "M", deleted: "D", moved: "R", conflict: "!" };
  return el("span", { class: `mark ${word}`, title: word }, letters[word]);
}

/**
 * What has happened to a file in conflict, as the rest of a sentence that starts with its name.
 * @param {Conflict} conflict
 */
export function conflictWords({ base, theirs, changed_by, call }) {
  if (call) return el("span", {}, call.replace(/^it /, ""));
  let words = "was changed at its source";
  if (theirs === null) words = "was deleted at its source";
  else if (base === null) words = "was also created at its source";
  else if (base === theirs) words = "is being written at its source by another process";
  return el("span", {}, words, byAndWhen(changed_by));
}
