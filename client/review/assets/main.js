// Starts the page: it signs the person in, and then shows the app.

import { call, forgetSecret, keepSecret, storedSecret } from "./api.js";
import { showApp } from "./app.js";
import { fill } from "./dom.js";
import { explain, failedState } from "./notices.js";
import { applyTheme } from "./preferences.js";
import { currentRoute, linkTo } from "./route.js";
import { linkNeeded, tokenForm } from "./sign-in.js";

/**
 * Exchanges the key of a one-time link for a session, and takes it out of the address bar.
 * @returns {Promise<string | undefined>} Why the link did not work.
 */
async function useLink() {
  const route = currentRoute();
  if (!route.key) return;
  history.replaceState(null, "", linkTo(route));
  try {
    keepSecret("link", await call("exchange-link", { key: route.key }));
  } catch (error) {
    return explain(error);
  }
}

/**
 * @param {"token" | "link"} method
 * @param {string} [reason]
 */
function showSignIn(method, reason) {
  forgetSecret();
  fill(document.body, method === "token" ? tokenForm(reason, start) : linkNeeded(reason));
}

async function start() {
  const session = new AbortController();
  try {
    /** @type {"token" | "link"} */
    const method = await call("sign-in-method");
    const linkProblem = await useLink();
    if (!storedSecret()) return showSignIn(method, linkProblem);

    /** @param {string} [reason] */
    const signOut = (reason) => {
      session.abort();
      showSignIn(method, reason);
    };
    /** @param {any} event */
    const onrefused = (event) => signOut(linkProblem ?? explain(event.detail));
    addEventListener("signed-out", onrefused, { signal: session.signal });
    const identity = await call("identity");
    await showApp(identity, method === "token" ? () => signOut() : null, session.signal);
  } catch (error) {
    if (session.signal.aborted) return;
    session.abort();
    fill(document.body, failedState("Mirage cannot be reached", error, start));
  }
}

// A link that is pasted into an open tab changes only the fragment, which loads nothing.
addEventListener("hashchange", () => currentRoute().key && location.reload());
applyTheme();
start();
