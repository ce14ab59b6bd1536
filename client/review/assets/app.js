// The frame of the page: the sidebar, and the view that the route names.

import { block, button, el, fill } from "./dom.js";
import { icon } from "./icons.js";
import { bindKeys, showKeys } from "./keys.js";
import { emptyState, explain, notice } from "./notices.js";
import { toggleTheme } from "./preferences.js";
import { publicationsView } from "./publications.js";
import { currentRoute, linkTo } from "./route.js";
import { sidebar } from "./sidebar.js";
import { workspaceView } from "./workspace.js";
import { Workspaces } from "./workspaces.js";

/**
 * What every view is given. Its signal is aborted when the person leaves the view.
 * @typedef {object} Context
 * @property {Workspaces} workspaces
 * @property {(right: string) => boolean} may Whether the person's token has a right.
 * @property {Map<string, import("./decisions.js").Decisions>} decisions By the workspace's id.
 * @property {AbortSignal} signal
 */

/**
 * @param {import("./icons.js").IconName} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
function iconButton(name, label, onclick) {
  const attributes = { class: "button quiet square", title: label, "aria-label": label, onclick };
  return el("button", attributes, icon(name));
}

function brand() {
  const logo = el("img", { src: "/icon.svg", alt: "", width: "22", height: "22" });
  return el("div", { class: "brand" }, logo, "Mirage");
}

/** @param {Context} context */
function viewOfRoute(context) {
  const route = currentRoute();
  const workspace = context.workspaces.find(route.workspace);
  document.title = "Mirage";
  if (workspace) return workspaceView(workspace, route.tab, context);
  if (route.workspace) {
    const why = "It may have been deleted, or your token does not reach it.";
    return emptyState("box", "No such workspace", el("p", {}, why));
  }
  if (route.tab === "publications") {
    const header = el("header", { class: "page-header" }, el("h1", {}, "All publications"));
    return el("div", { class: "view" }, header, publicationsView(null, context));
  }
  return emptyState(
    "box",
    "No workspaces yet",
    el("p", {}, "Make one, and it appears here with whatever an agent changes in it."),
    block("mirage mount ./src@write:/src --name job"),
  );
}

/**
 * Without a route, goes to the first workspace that has something to review.
 * @param {Workspaces} workspaces
 */
function chooseFirstWorkspace(workspaces) {
  const { workspace, tab } = currentRoute();
  const first = workspaces.list.find(({ unsynced }) => unsynced) ?? workspaces.list.at(0);
  if (!workspace && !tab && first) history.replaceState(null, "", linkTo({ workspace: first.id }));
}

/**
 * @param {Identity} identity
 * @param {(() => void) | null} signOut
 * @param {AbortSignal} signal
 */
export async function showApp(identity, signOut, signal) {
  const workspaces = new Workspaces();
  await workspaces.refresh();
  if (workspaces.error) throw workspaces.error;
  chooseFirstWorkspace(workspaces);

  const decisions = new Map();
  /** @param {string} right */
  const may = (right) => identity.rights.includes("admin") || identity.rights.includes(right);
  const main = el("main");
  const connection = el("div", { class: "connection" });
  const frame = el("div", { class: "frame" });
  const closeMenu = () => frame.classList.remove("menu-open");
  let view = new AbortController();
  let shown = "";

  /** Draws the view anew if the route, or the workspace that it names, has come or gone. */
  function update() {
    fill(
      connection,
      !!workspaces.error && notice("danger", explain(workspaces.error), " Retrying…"),
    );
    chooseFirstWorkspace(workspaces);
    const route = currentRoute();
    const wanted = `${linkTo(route)} ${workspaces.find(route.workspace)?.id}`;
    if (wanted === shown) return;
    shown = wanted;
    view.abort();
    view = new AbortController();
    const viewSignal = AbortSignal.any([signal, view.signal]);
    fill(main, viewOfRoute({ workspaces, may, decisions, signal: viewSignal }));
  }

  workspaces.addEventListener("change", update, { signal });
  addEventListener("hashchange", update, { signal });
  const aside = el(
    "aside",
    { onclick: closeMenu },
    brand(),
    el("h2", {}, "Workspaces"),
    sidebar(workspaces, signal),
    el("a", { href: linkTo({ tab: "publications" }) }, icon("publish"), "All publications"),
    el(
      "footer",
      {},
      el("span", { class: "name muted", title: `Tenant ${identity.tenant}` }, identity.agent),
      signOut && button("quiet", signOut, "Sign out"),
      iconButton("moon", "Light or dark", toggleTheme),
      iconButton("keyboard", "Keyboard keys", showKeys),
    ),
  );
  const menu = iconButton("menu", "Workspaces", () => frame.classList.toggle("menu-open"));
  const topBar = el("header", { class: "top-bar" }, menu, brand());
  fill(frame, topBar, aside, main, connection);
  main.addEventListener("click", closeMenu);
  fill(document.body, frame);
  bindKeys({ "?": showKeys, t: toggleTheme }, signal);
  workspaces.keepFresh(signal);
  update();
}
