// What someone sees who is not signed in.

import { keepSecret } from "./api.js";
import { el, fill } from "./dom.js";
import { notice } from "./notices.js";

/**
 * @param {string} title
 * @param {import("./dom.js").Child[]} children
 */
function card(title, ...children) {
  const logo = el("img", { src: "/icon.svg", alt: "", width: "40", height: "40" });
  return el("main", { class: "sign-in" }, logo, el("h1", {}, title), ...children);
}

/** @param {string | undefined} reason */
export function linkNeeded(reason) {
  const advice = el(
    "p",
    { class: "muted" },
    ["Run ", el("code", {}, "mirage review"), " and open the link that it prints."],
    " Each link works once, in one browser.",
  );
  return card("This page needs its link", reason && notice("danger", reason), advice);
}

/**
 * @param {string | undefined} reason Why the last token did not work.
 * @param {() => void} onentered
 */
export function tokenForm(reason, onentered) {
  const problem = el("div", {}, reason && notice("danger", reason));
  const field = el("input", { type: "password", autocomplete: "off", required: true });
  const form = el(
    "form",
    { onsubmit },
    el("label", { class: "field" }, "Token", field),
    el("button", { class: "button primary" }, "Sign in"),
  );
  const advice = el(
    "p",
    { class: "muted" },
    ["Use a token from ", el("code", {}, "mirage token create"), "."],
    " It stays in this tab, and you can do only what it allows.",
  );
  queueMicrotask(() => field.focus());
  return card("Sign in to Mirage", advice, problem, form);

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    const token = field.value.trim();
    if (!/^[!-~]+$/.test(token)) {
      fill(problem, notice("danger", "A token has only ASCII letters, digits and punctuation."));
      return;
    }
    keepSecret("token", token);
    onentered();
  }
}
