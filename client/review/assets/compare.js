// The tab that compares a workspace with another, by default with its parent.

import { call } from "./api.js";
import { block, button, el, fill } from "./dom.js";
import { fileView } from "./file.js";
import { count, nameOf } from "./format.js";
import { icon } from "./icons.js";
import { bindKeys } from "./keys.js";
import { openMerge } from "./merge.js";
import { emptyState, failedState, loading } from "./notices.js";
import { FileTree } from "./tree.js";

/**
 * A workspace's parent, its forks and its siblings, in that order.
 * @param {WorkspaceInfo} workspace
 * @param {WorkspaceInfo[]} all
 */
function relatives(workspace, all) {
  const others = all.filter(({ id }) => id !== workspace.id);
  return [
    ...others.filter(({ id }) => id === workspace.parent),
    ...others.filter(({ parent }) => parent === workspace.id),
    ...others.filter(({ parent }) => parent !== null && parent === workspace.parent),
  ];
}

/**
 * @param {WorkspaceInfo} workspace
 * @param {import("./app.js").Context} context
 */
export function compareView(workspace, context) {
  const others = relatives(workspace, context.workspaces.list);
  if (others.length === 0) {
    const text = el("p", {}, "This workspace has no parent and no forks. To try something apart:");
    return emptyState(
      "fork",
      "Nothing to compare with",
      text,
      block(`mirage fork ${nameOf(workspace)}`),
    );
  }
  const options = others.map((other) => el("option", {}, nameOf(other)));
  const choice = el("select", { "aria-label": "Compare with", onchange: load }, options);
  const tally = el("span", { class: "tally muted" });
  const action = el("span");
  const body = el("div", { class: "tab" });
  let comparison = new AbortController();

  async function load() {
    comparison.abort();
    comparison = new AbortController();
    const signal = AbortSignal.any([context.signal, comparison.signal]);
    const other = others[choice.selectedIndex];
    // The fork is always the new side, so that the difference reads as what it would bring.
    const [base, fork] = other.parent === workspace.id ? [workspace, other] : [other, workspace];
    const merge = () => openMerge(fork, base, context);
    const canMerge = fork.parent === base.id && context.may("write");
    fill(
      action,
      canMerge &&
        button("primary", merge, icon("fork"), `Merge ${nameOf(fork)} into ${nameOf(base)}`),
    );
    fill(tally);
    fill(body, loading("Comparing…"));
    try {
      /** @type {ListedFile[]} */
      const files = await call("compare", { workspace: fork.id, against: base.id }, signal);
      fill(tally, `From ${nameOf(base)} to ${nameOf(fork)}: ${count(files.length, "file")}`);
      if (files.length > 0) showFiles(files, fork, base, signal);
      else {
        fill(body, emptyState("check", "No difference", el("p", {}, "Both have the same files.")));
      }
    } catch (error) {
      if (!signal.aborted) fill(body, failedState("They cannot be compared", error, load));
    }
  }

  /**
   * @param {ListedFile[]} files
   * @param {WorkspaceInfo} fork
   * @param {WorkspaceInfo} base
   * @param {AbortSignal} signal
   */
  function showFiles(files, fork, base, signal) {
    const pane = el("div", { class: "pane" });
    let selection = new AbortController();
    const tree = new FileTree((file) => {
      selection.abort();
      selection = new AbortController();
      const request = { workspace: fork.id, path: file.path, base: { workspace: base.id } };
      fill(pane, fileView(file, request, {}, AbortSignal.any([signal, selection.signal])));
      pane.scrollTop = 0;
    });
    fill(body, el("div", { class: "browser" }, tree.element, pane));
    bindKeys(tree.keys(), signal);
    tree.show(files);
  }

  load();
  const toolbar = el(
    "div",
    { class: "toolbar" },
    el("label", { class: "option" }, "Compare with", choice),
    tally,
    action,
  );
  return el("div", { class: "tab" }, toolbar, body);
}
