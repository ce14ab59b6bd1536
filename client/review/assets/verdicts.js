// The buttons and the keys that approve and reject a file and its hunks.

import { button, el } from "./dom.js";
import { icon } from "./icons.js";
import { bindKeys } from "./keys.js";

/** @import { Decisions, Standing, Verdict } from "./decisions.js" */

/** @type {Record<Exclude<Standing, "undecided">, [import("./icons.js").IconName, string]>} */
const MARKS = {
  approved: ["check", "Approved"],
  rejected: ["cross", "Rejected"],
  partial: ["half", "Some hunks are approved"],
  outdated: ["warning", "Written again since you decided"],
};

/**
 * The mark at the end of a file's row in the tree.
 * @param {Standing} standing
 */
export function standingMark(standing) {
  if (standing === "undecided") return null;
  const [name, title] = MARKS[standing];
  return el("span", { class: `standing ${standing}`, title }, icon(name));
}

/**
 * Two buttons that follow the decisions. Pressing the one that is down takes the decision back.
 * @param {object} options
 * @param {string} options.noun
 * @param {() => Standing | null} options.current
 * @param {(verdict: Verdict | null) => void} options.decide
 * @param {Decisions} decisions
 * @param {AbortSignal} signal
 */
function verdictButtons({ noun, current, decide }, decisions, signal) {
  /**
   * @param {Verdict} verdict
   * @param {string} verb
   */
  function make(verdict, verb) {
    const toggle = () => decide(current() === verdict ? null : verdict);
    const element = button(verdict, toggle, icon(MARKS[verdict][0]), verb);
    const update = () => (element.ariaPressed = String(current() === verdict));
    element.ariaLabel = `${verb} ${noun}`;
    decisions.addEventListener("change", update, { signal });
    update();
    return element;
  }
  return el("div", { class: "verdicts" }, make("rejected", "Reject"), make("approved", "Approve"));
}

/**
 * @param {Change} change
 * @param {Decisions} decisions
 * @param {AbortSignal} signal
 */
export function fileVerdicts(change, decisions, signal) {
  const current = () => decisions.standingOf(change);
  /** @param {Verdict | null} verdict */
  const decide = (verdict) => decisions.decide([change], verdict);
  return verdictButtons({ noun: "file", current, decide }, decisions, signal);
}

/**
 * Gives the buttons of each hunk that is drawn, and binds the keys that move between those hunks.
 * @param {Change} change
 * @param {Decisions} decisions
 * @param {AbortSignal} signal
 * @returns {NonNullable<import("./file.js").Extras["hunkControls"]>}
 */
export function hunkVerdicts(change, decisions, signal) {
  /** @type {{section: HTMLElement, decide: (verdict: Verdict) => void}[]} */
  let drawn = [];
  let position = 0;

  /** @param {number} step */
  function move(step) {
    drawn[position]?.section.classList.remove("current");
    position = Math.max(0, Math.min(drawn.length - 1, position + step));
    drawn[position]?.section.classList.add("current");
    drawn[position]?.section.scrollIntoView({ block: "nearest" });
  }

  /** @param {Verdict} verdict */
  function decideAndMove(verdict) {
    if (!drawn[position]?.section.isConnected) return;
    drawn[position].decide(verdict);
    move(1);
  }

  const keys = {
    "]": () => move(1),
    "[": () => move(-1),
    y: () => decideAndMove("approved"),
    n: () => decideAndMove("rejected"),
  };
  bindKeys(keys, signal);

  return (hunks, isComplete) => {
    const whole = hunks.filter((hunk) => hunk.isComplete);
    const loaded = { hunks: whole.map(({ numbers }) => numbers), isComplete };
    drawn = [];
    position = 0;
    return (hunk, section) => {
      if (!hunk.isComplete) return null;
      const current = () => decisions.verdictOn(change, hunk.numbers);
      /** @param {Verdict | null} verdict */
      const decide = (verdict) => decisions.decideHunk(change, hunk.numbers, verdict, loaded);
      section.classList.toggle("current", drawn.length === 0);
      drawn.push({ section, decide });
      return verdictButtons({ noun: "hunk", current, decide }, decisions, signal);
    };
  };
}
