// What the person has approved and rejected in one workspace.
//
// A decision belongs to the id of a change. Once the agent writes the file again it has another id,
// and the decision no longer counts.

/** @typedef {"approved" | "rejected"} Verdict */
/** @typedef {Verdict | "partial" | "outdated" | "undecided"} Standing */

/**
 * @typedef {object} Decision
 * @property {string} id
 * @property {Verdict | null} whole The verdict on the whole file. If there is one, `hunks` is empty.
 * @property {Map<string, {numbers: HunkNumbers, verdict: Verdict}>} hunks
 */

/** @param {HunkNumbers} hunk */
function keyOf(hunk) {
  return `${hunk.old_start},${hunk.old_lines},${hunk.new_start},${hunk.new_lines}`;
}

/** @param {Decision} decision */
function approvedHunks(decision) {
  const approved = [...decision.hunks.values()].filter(({ verdict }) => verdict === "approved");
  return approved.map(({ numbers }) => numbers);
}

/** It sends the event "change" after each decision. */
export class Decisions extends EventTarget {
  /** @type {Map<string, Decision>} By path. */
  #decisions = new Map();

  /** @param {Change} change */
  #current(change) {
    const decision = this.#decisions.get(change.path);
    return decision?.id === change.id ? decision : undefined;
  }

  /**
   * @param {Change} change
   * @returns {Standing}
   */
  standingOf(change) {
    const decision = this.#current(change);
    if (!decision) return this.#decisions.has(change.path) ? "outdated" : "undecided";
    if (decision.whole) return decision.whole;
    return approvedHunks(decision).length > 0 ? "partial" : "undecided";
  }

  /**
   * Whether there is a verdict on the file, or on any of its hunks. An outdated one counts, or else an
   * agent could get a rejected file past "Approve all" by writing it again.
   * @param {Change} change
   */
  hasDecided(change) {
    const decision = this.#decisions.get(change.path);
    return Boolean(decision?.whole || decision?.hunks.size);
  }

  /**
   * @param {Change} change
   * @param {HunkNumbers} hunk
   */
  verdictOn(change, hunk) {
    const decision = this.#current(change);
    return decision?.whole ?? decision?.hunks.get(keyOf(hunk))?.verdict ?? null;
  }

  /**
   * @param {Change[]} changes
   * @param {Verdict | null} verdict With null, they are undecided again.
   */
  decide(changes, verdict) {
    for (const { path, id } of changes) {
      if (verdict) this.#decisions.set(path, { id, whole: verdict, hunks: new Map() });
      else this.#decisions.delete(path);
    }
    this.dispatchEvent(new Event("change"));
  }

  /**
   * @param {Change} change
   * @param {HunkNumbers} hunk
   * @param {Verdict | null} verdict
   * @param {{hunks: HunkNumbers[], isComplete: boolean}} loaded The hunks that the page has of it.
   */
  decideHunk(change, hunk, verdict, loaded) {
    const hunks = new Map(this.#current(change)?.hunks);
    for (const numbers of loaded.hunks) {
      const key = keyOf(numbers);
      const own = key === keyOf(hunk) ? verdict : this.verdictOn(change, numbers);
      if (own) hunks.set(key, { numbers, verdict: own });
      else hunks.delete(key);
    }
    const agree = loaded.hunks.every((numbers) => hunks.get(keyOf(numbers))?.verdict === verdict);
    // Hunks that have not been loaded are never approved through their neighbours.
    if (agree && loaded.isComplete) return this.decide([change], verdict);
    this.#decisions.set(change.path, { id: change.id, whole: null, hunks });
    this.dispatchEvent(new Event("change"));
  }

  /**
   * Forgets the decisions on paths that are no longer changed.
   * @param {Change[]} changes
   */
  keepOnly(changes) {
    const listed = new Set(changes.map(({ path }) => path));
    for (const path of this.#decisions.keys()) {
      if (!listed.has(path)) this.#decisions.delete(path);
    }
  }

  /**
   * What may be published of these changes. An approval with no hunks is of the whole file.
   * @param {Change[]} changes
   * @returns {Approval[]}
   */
  approvals(changes) {
    return changes.flatMap((change) => {
      const decision = this.#current(change);
      if (!decision) return [];
      const hunks = approvedHunks(decision);
      if (decision.whole !== "approved" && hunks.length === 0) return [];
      return [{ path: change.path, id: change.id, hunks }];
    });
  }
}
