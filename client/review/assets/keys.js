// Keyboard keys, and the sheet that lists them.

import { openDialog } from "./dialog.js";
import { button, el, fill } from "./dom.js";

const SHEET = [
  ["j k", "Next and previous file"],
  ["a", "Approve the file, and go on"],
  ["r", "Reject the file, and go on"],
  ["u", "Undo the decision on the file"],
  ["] [", "Next and previous hunk"],
  ["y n", "Approve or reject that hunk"],
  ["A", "Approve all listed files"],
  ["p", "Publish what is approved"],
  ["/", "Filter the files"],
  ["s", "Side by side, or unified"],
  ["1 2 3 4", "Changes, timeline, publications, compare"],
  ["t", "Light or dark"],
  ["?", "This sheet"],
];

/**
 * Listens to keys until the signal is aborted, unless the person types in a field or a dialog is open.
 * @param {Record<string, () => unknown>} actions
 * @param {AbortSignal} signal
 */
export function bindKeys(actions, signal) {
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const isTyping =
      event.target instanceof Element && event.target.matches("input, textarea, select");
    const isShortcut = event.metaKey || (event.ctrlKey && !event.altKey);
    if (isTyping || isShortcut || document.querySelector("dialog[open]")) return;
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  }
  addEventListener("keydown", onkeydown, { signal });
}

export function showKeys() {
  const dialog = openDialog("Keyboard keys");
  const rows = SHEET.flatMap(([keys, meaning]) => {
    const caps = keys.split(" ").map((key) => el("kbd", {}, key));
    return [el("dt", {}, caps), el("dd", {}, meaning)];
  });
  fill(dialog.body, el("dl", { class: "keys" }, rows));
  const close = button("", dialog.close, "Close");
  fill(dialog.footer, close);
  close.focus();
}
