// What the page says about itself: notes, empty and failed views, and passing messages.

import { button, el } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

const TOAST_MILLISECONDS = 5000;

/**
 * @param {"info" | "warning" | "danger" | "success"} tone
 * @param {(Child | Child[])[]} children
 */
export function notice(tone, ...children) {
  /** @type {Record<typeof tone, IconName>} */
  const icons = { info: "info", warning: "warning", danger: "warning", success: "check" };
  const role = tone === "danger" ? "alert" : "status";
  return el(
    "div",
    { class: `notice ${tone}`, role },
    icon(icons[tone]),
    el("div", {}, ...children),
  );
}

/**
 * Fills a view that has nothing to show.
 * @param {IconName} name
 * @param {string} title
 * @param {Child[]} children
 */
export function emptyState(name, title, ...children) {
  return el("div", { class: "empty" }, icon(name), el("h2", {}, title), ...children);
}

/** @param {string} what */
export function loading(what) {
  return el("div", { class: "loading", role: "status" }, el("span", { class: "spinner" }), what);
}

/**
 * An error's message as a sentence.
 * @param {unknown} error
 */
export function explain(error) {
  const message = error instanceof Error ? error.message : String(error);
  return `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
}

/**
 * Fills a view that could not be loaded.
 * @param {string} title
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function failedState(title, error, retry) {
  return emptyState("warning", title, el("p", {}, explain(error)), button("", retry, "Try again"));
}

/** @param {string} message */
export function toast(message) {
  document.querySelector(".toast")?.remove();
  const element = el("div", { class: "toast", role: "status" }, message);
  document.body.append(element);
  setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}
