// One workspace: its name, its mounts and its tabs.

import { changesView } from "./changes.js";
import { compareView } from "./compare.js";
import { el, plain } from "./dom.js";
import { nameOf } from "./format.js";
import { bindKeys } from "./keys.js";
import { publicationsView } from "./publications.js";
import { goTo, linkTo } from "./route.js";
import { timelineView } from "./timeline.js";

const TABS = [
  { tab: "changes", label: "Changes", view: changesView },
  { tab: "timeline", label: "Timeline", view: timelineView },
  { tab: "publications", label: "Publications", view: publicationsView },
  { tab: "compare", label: "Compare", view: compareView },
];

/**
 * @param {WorkspaceInfo} workspace
 * @param {string | undefined} wantedTab
 * @param {import("./app.js").Context} context
 */
export function workspaceView(workspace, wantedTab, context) {
  const current = TABS.find(({ tab }) => tab === wantedTab) ?? TABS[0];
  const links = TABS.map(({ tab, label }, index) => {
    const route = { workspace: workspace.id, tab };
    bindKeys({ [index + 1]: () => goTo(route) }, context.signal);
    return el("a", { href: linkTo(route), "aria-current": tab === current.tab && "page" }, label);
  });
  const mounts = workspace.mounts
    .filter(({ source }) => source !== "memory")
    .map(({ prefix, source, mode }) =>
      el("span", { class: "chip", title: `${source} (${mode})` }, prefix),
    );
  const parent = context.workspaces.find(workspace.parent);
  const parentLink = parent && el("a", { href: linkTo({ workspace: parent.id }) }, nameOf(parent));
  document.title = `${plain(nameOf(workspace))} · Mirage`;
  const header = el(
    "header",
    { class: "page-header" },
    el("h1", {}, nameOf(workspace)),
    parentLink && el("span", { class: "muted" }, "a fork of ", parentLink),
    mounts,
    el("nav", { class: "tabs", "aria-label": "Tabs" }, links),
  );
  return el("div", { class: "view" }, header, current.view(workspace, context));
}
