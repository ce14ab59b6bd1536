// The list of workspaces, kept up to date.

import { call, poll } from "./api.js";

/** Counting lists a workspace's changes, so a count stands for this many milliseconds. */
const RECOUNT_AFTER = 30_000;

/** It sends the event "change" when it has learnt something. */
export class Workspaces extends EventTarget {
  /** @type {WorkspaceInfo[]} */
  list = [];

  /** @type {unknown} Why the last refresh failed, if it did. */
  error = null;

  /** @type {Map<string, {changes: number, conflicts: number, unsynced: number, time: number}>} */
  #counts = new Map();

  /** @param {string | null | undefined} idOrName */
  find(idOrName) {
    if (!idOrName) return undefined;
    return this.list.find(({ id, name }) => id === idOrName || name === idOrName);
  }

  /**
   * Until a workspace's changes are listed, its `unsynced` stands in. That counts a move twice.
   * @param {WorkspaceInfo} workspace
   */
  countsOf({ id, unsynced }) {
    const known = this.#counts.get(id);
    if (known?.unsynced === unsynced) return known;
    return { changes: unsynced ?? 0, conflicts: unsynced ? (known?.conflicts ?? 0) : 0 };
  }

  /**
   * Takes the counts from a list of changes that a view has loaded anyway.
   * @param {string} id
   * @param {Change[]} changes
   */
  noteChanges(id, changes) {
    const conflicts = changes.filter((change) => change.conflict).length;
    const unsynced = this.find(id)?.unsynced ?? 0;
    this.#counts.set(id, { changes: changes.length, conflicts, unsynced, time: Date.now() });
    this.dispatchEvent(new Event("change"));
  }

  async refresh() {
    try {
      this.list = await call("workspaces");
      this.list.sort((a, b) => Date.parse(a.created) - Date.parse(b.created));
      this.error = null;
    } catch (error) {
      this.error = error;
    }
    this.dispatchEvent(new Event("change"));
  }

  /** @param {AbortSignal} signal */
  keepFresh(signal) {
    poll(() => this.refresh(), signal);
    poll(() => this.#recount(signal), signal);
  }

  /** @param {AbortSignal} signal */
  async #recount(signal) {
    for (const { id, unsynced } of this.list) {
      const known = this.#counts.get(id);
      const isFresh = known?.unsynced === unsynced && Date.now() - known.time < RECOUNT_AFTER;
      if (!unsynced || isFresh) continue;
      // A workspace may have been deleted meanwhile, and `refresh` reports a server that is away.
      const counts = await call("counts", { workspace: id }, signal).catch(() => null);
      if (counts === null) continue;
      this.#counts.set(id, { ...counts, unsynced, time: Date.now() });
      this.dispatchEvent(new Event("change"));
    }
  }
}
