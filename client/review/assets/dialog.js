// Modal dialogs.

import { button, el, fill } from "./dom.js";
import { explain, notice } from "./notices.js";

/** @import { Child } from "./dom.js" */

/**
 * Opens a dialog, whose body and footer the caller fills. Its signal is aborted when it closes.
 * @param {string} title
 */
export function openDialog(title) {
  const body = el("div", { class: "dialog-body" });
  const footer = el("footer");
  const element = el("dialog", { "aria-label": title }, el("h2", {}, title), body, footer);
  const lifetime = new AbortController();
  element.addEventListener("close", () => {
    element.remove();
    lifetime.abort();
  });
  document.body.append(element);
  element.showModal();
  return { element, body, footer, signal: lifetime.signal, close: () => element.close() };
}

/**
 * Asks before doing something. If that fails, the dialog stays open and says why.
 * @param {{title: string, text: Child[], verb: string, style: string}} question
 * @param {() => Promise<unknown>} action
 */
export function confirmThen({ title, text, verb, style }, action) {
  const dialog = openDialog(title);
  const cancel = button("", dialog.close, "Cancel");
  const confirm = button(style, run, verb);
  fill(dialog.body, text);
  fill(dialog.footer, cancel, confirm);
  cancel.focus();

  async function run() {
    confirm.disabled = true;
    try {
      await action();
      dialog.close();
    } catch (error) {
      fill(dialog.body, text, notice("danger", explain(error)));
      confirm.disabled = false;
    }
  }
}
