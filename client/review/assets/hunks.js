// Drawing the hunks of a diff, side by side or unified. A long diff is drawn a page at a time.

import { button, el, fill } from "./dom.js";
import { count } from "./format.js";
import { highlight } from "./highlight.js";

/** @import { Hunk, Line } from "./patch.js" */
/** @import { Language } from "./highlight.js" */

/** A page ends at whichever comes first. */
const PAGE_ROWS = 600;
const PAGE_CHARACTERS = 100_000;

/** More of a line is drawn only on request, and without colours. */
const LONGEST_LINE = 1000;

/** @type {Record<string, string>} */
const STYLES = { "+": "added", "-": "removed", " ": "same" };

/**
 * Each line of the old side with the new line that stands opposite it.
 * @param {Line[]} lines
 */
function opposites(lines) {
  /** @type {[Line | undefined, Line | undefined][]} */
  const pairs = [];
  let firstUnpaired = 0;
  for (const line of lines) {
    if (line.sign === "-") {
      pairs.push([line, undefined]);
    } else if (line.sign === "+" && firstUnpaired < pairs.length) {
      pairs[firstUnpaired++][1] = line;
    } else {
      pairs.push([line.sign === "+" ? undefined : line, line]);
      firstUnpaired = pairs.length;
    }
  }
  return pairs;
}

/**
 * The whole words of a text that lie between what it shares with another at its start and at its end.
 * @param {string} text
 * @param {string} other
 * @returns {[number, number]}
 */
function editedPart(text, other) {
  const shortest = Math.min(text.length, other.length);
  let start = 0;
  while (start < shortest && text[start] === other[start]) start++;
  let tail = 0;
  while (tail < shortest - start && text.at(-1 - tail) === other.at(-1 - tail)) tail++;
  // Half of a surrogate pair counts as a letter, so that no character is cut in two.
  const letter = /[\w\ud800-\udfff]/;
  while (start > 0 && letter.test(text[start - 1])) start--;
  while (tail > 0 && letter.test(text[text.length - tail])) tail--;
  const sharesLittle = (start + tail) * 4 < text.length;
  return sharesLittle ? [0, 0] : [start, text.length - tail];
}

/**
 * @param {Line} line
 * @param {Line | undefined} opposite
 * @param {Language | undefined} language
 */
function codeCell(line, opposite, language) {
  const text = line.text.slice(0, LONGEST_LINE);
  const isEdit = opposite && opposite !== line;
  const edited = isEdit ? editedPart(text, opposite.text.slice(0, LONGEST_LINE)) : undefined;
  const ending = line.lacksNewline && el("span", { class: "remark" }, "no newline at the end");
  const cell = el("td", { class: `code ${STYLES[line.sign]}`, "data-sign": line.sign });

  /**
   * @param {import("./dom.js").Child[]} parts
   * @param {number} length
   */
  function draw(parts, length) {
    const hidden = line.text.length - length;
    const longer = length + PAGE_CHARACTERS;
    const showMore = () => draw([line.text.slice(0, longer)], longer);
    const more = hidden > 0 && button("small", showMore, `${count(hidden, "more character")}…`);
    fill(cell, parts, more, ending);
  }
  draw(highlight(text, language, edited), LONGEST_LINE);
  return cell;
}

/**
 * @param {Line} line
 * @param {number | null} number
 */
function numberCell(line, number) {
  return el("td", { class: `number ${STYLES[line.sign]}` }, number !== null && String(number));
}

/**
 * @param {Hunk} hunk
 * @param {Language | undefined} language
 */
function* splitRows(hunk, language) {
  const blank = () => el("td", { class: "blank", colspan: "2" });
  for (const [old, fresh] of opposites(hunk.lines)) {
    const left = old ? [numberCell(old, old.oldNumber), codeCell(old, fresh, language)] : blank();
    const right = fresh
      ? [numberCell(fresh, fresh.newNumber), codeCell(fresh, old, language)]
      : blank();
    yield el("tr", {}, left, right);
  }
}

/**
 * @param {Hunk} hunk
 * @param {Language | undefined} language
 */
function* unifiedRows(hunk, language) {
  const oppositeOf = new Map();
  for (const [old, fresh] of opposites(hunk.lines)) oppositeOf.set(old, fresh).set(fresh, old);
  for (const line of hunk.lines) {
    const numbers = [numberCell(line, line.oldNumber), numberCell(line, line.newNumber)];
    yield el("tr", {}, numbers, codeCell(line, oppositeOf.get(line), language));
  }
}

/** @param {HunkNumbers} numbers */
function describe({ old_start, old_lines, new_start, new_lines }) {
  const start = new_lines ? new_start : old_start;
  const lines = new_lines || old_lines;
  return lines === 1 ? `Line ${start}` : `Lines ${start}–${start + lines - 1}`;
}

/**
 * @param {Hunk[]} hunks
 * @param {object} options
 * @param {"split" | "unified"} options.layout
 * @param {Language} [options.language]
 * @param {(hunk: Hunk, section: HTMLElement) => Node | null} [options.controls] For a hunk's header.
 */
export function hunksView(hunks, { layout, language, controls }) {
  const sections = el("div");
  const more = el("div", { class: "more" });
  const hasTwoSides = hunks.some(({ numbers }) => numbers.old_lines > 0 && numbers.new_lines > 0);
  const isSplit = layout === "split" && hasTwoSides;
  const columns = isSplit ? ["number", "", "number", ""] : ["number", "number", ""];

  /** Adds one row at each step, and gives the length of its text. */
  function* drawRows() {
    for (const hunk of hunks) {
      const body = el("tbody");
      const widths = columns.map((name) => el("col", { class: name }));
      const section = el("section", { class: "hunk" });
      const header = el(
        "header",
        {},
        el("span", {}, describe(hunk.numbers)),
        controls?.(hunk, section),
      );
      sections.append(fill(section, header, el("table", {}, el("colgroup", {}, widths), body)));
      for (const row of (isSplit ? splitRows : unifiedRows)(hunk, language)) {
        // This comes before the row, so that "Show more" is offered only if there is one.
        yield row.textContent.length;
        body.append(row);
      }
    }
  }

  const steps = drawRows();
  function drawPage() {
    let characters = 0;
    for (let rows = 0; rows <= PAGE_ROWS && characters < PAGE_CHARACTERS; rows++) {
      const step = steps.next();
      if (step.done) return more.remove();
      characters += step.value;
    }
    fill(
      more,
      "This diff is long, and only its start is shown.",
      button("", drawPage, "Show more"),
    );
  }

  const element = el("div", { class: "hunks" }, sections, more);
  drawPage();
  return element;
}
