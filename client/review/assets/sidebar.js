// The workspaces, each with its forks below it.

import { el, fill } from "./dom.js";
import { count, nameOf } from "./format.js";
import { icon } from "./icons.js";
import { currentRoute, linkTo } from "./route.js";

/** @import { Workspaces } from "./workspaces.js" */

/** Deeper forks are indented no further. */
const MOST_INDENTS = 5;

/**
 * Each workspace with its depth, after its parent. A fork whose parent is gone stands on its own.
 * @param {WorkspaceInfo[]} all
 */
function inTreeOrder(all) {
  /** @type {Map<string | null, WorkspaceInfo[]>} */
  const forks = new Map(all.map(({ id }) => [id, []]));
  /** @type {WorkspaceInfo[]} */
  const roots = [];
  for (const workspace of all) (forks.get(workspace.parent) ?? roots).push(workspace);
  const ordered = [];
  const pending = roots.toReversed().map((workspace) => ({ workspace, depth: 0 }));
  for (let next = pending.pop(); next; next = pending.pop()) {
    ordered.push(next);
    for (const workspace of forks.get(next.workspace.id)?.toReversed() ?? []) {
      pending.push({ workspace, depth: next.depth + 1 });
    }
  }
  return ordered;
}

/**
 * @param {string} style
 * @param {number | null} number
 * @param {string} noun
 */
function counter(style, number, noun) {
  if (!number) return null;
  const text = number.toLocaleString("en");
  return el("span", { class: `counter ${style}`, title: count(number, noun) }, text);
}

/**
 * @param {Workspaces} workspaces
 * @param {AbortSignal} signal
 */
export function sidebar(workspaces, signal) {
  const element = el("nav", { class: "workspaces", "aria-label": "Workspaces" });
  /** @type {Node | null} */
  let drawn = null;

  function draw() {
    const current = workspaces.find(currentRoute().workspace);
    const links = inTreeOrder(workspaces.list).map(({ workspace, depth }) => {
      const { changes, conflicts } = workspaces.countsOf(workspace);
      const running = workspace.running.length;
      const link = el(
        "a",
        {
          href: linkTo({ workspace: workspace.id }),
          "aria-current": workspace === current && "page",
        },
        icon(depth ? "fork" : "box"),
        el("span", { class: "name" }, nameOf(workspace)),
        running > 0 && el("span", { class: "pulse", title: count(running, "running script") }),
        counter("danger", conflicts, "conflict"),
        counter("", changes, "unsynced change"),
      );
      link.style.setProperty("--depth", String(Math.min(depth, MOST_INDENTS)));
      return link;
    });
    const fresh = el("nav", {}, links);
    // Links that are replaced for nothing would lose the focus, or a click.
    if (!fresh.isEqualNode(drawn)) {
      drawn = fresh.cloneNode(true);
      fill(element, links);
    }
  }

  workspaces.addEventListener("change", draw, { signal });
  addEventListener("hashchange", draw, { signal });
  draw();
  return element;
}
