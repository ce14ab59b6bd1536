// Reading the text of one file's patch.

/**
 * @typedef {object} Line
 * @property {string} sign "+", "-" or " ".
 * @property {string} text
 * @property {number | null} oldNumber
 * @property {number | null} newNumber
 * @property {boolean} lacksNewline
 */

/**
 * @typedef {object} Hunk
 * @property {HunkNumbers} numbers
 * @property {Line[]} lines
 * @property {boolean} isComplete False if the patch was cut inside it.
 */

const HUNK_HEADER = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
const MODE = /^(old|new|new file|deleted file) mode (\d+)$/;
const SAID_ELSEWHERE = /^(diff --git |--- |\+\+\+ |rename |Binary files )/;
const LINK_MODE = "120000";
const USUAL_MODE = "100644";

/**
 * A line from outside the hunks as a sentence, or null if it tells the person nothing new.
 * @param {string} line
 * @param {string} path
 */
function factOf(line, path) {
  if (SAID_ELSEWHERE.test(line)) return null;
  const [, which, mode] = MODE.exec(line) ?? [];
  if (!mode) return line.replace(`# b${path}: `, "");
  const bits = (parseInt(mode, 8) & 0o7777).toString(8);
  if (which === "old") return `its mode was ${bits}`;
  if (which === "new") return `its mode becomes ${bits}`;
  if (mode === LINK_MODE) {
    return which === "new file" ? "a new symbolic link" : "a symbolic link is removed";
  }
  return which === "new file" && mode !== USUAL_MODE ? `its mode is ${bits}` : null;
}

/**
 * @param {string} text
 * @param {string} path
 * @param {boolean} isCut Whether the text is only the start of the patch.
 */
export function parsePatch(text, path, isCut = false) {
  /** @type {Hunk[]} */
  const hunks = [];
  /** @type {string[]} */
  const facts = [];
  let sections = 0;
  let oldNumber = 0;
  let newNumber = 0;
  const lines = text.split("\n");
  // What follows the last newline is nothing, or the start of a line that was cut.
  const rest = lines.pop();
  for (const line of lines) {
    const hunk = hunks.at(-1);
    const header = HUNK_HEADER.exec(line);
    if (hunk && line.startsWith("\\")) {
      const last = hunk.lines.at(-1);
      if (last) last.lacksNewline = true;
    } else if (hunk && !hunk.isComplete) {
      addLine(hunk, line);
      const { old_start, old_lines, new_start, new_lines } = hunk.numbers;
      hunk.isComplete = oldNumber >= old_start + old_lines && newNumber >= new_start + new_lines;
    } else if (header) {
      const [old_start, old_lines, new_start, new_lines] = header
        .slice(1)
        .map((n) => Number(n ?? 1));
      hunks.push({
        numbers: { old_start, old_lines, new_start, new_lines },
        lines: [],
        isComplete: false,
      });
      oldNumber = old_start;
      newNumber = new_start;
    } else {
      if (line.startsWith("diff --git ")) sections++;
      const fact = factOf(line, path);
      if (fact) facts.push(fact);
    }
  }
  const unfinished = hunks.at(-1);
  if (isCut && rest && unfinished && !unfinished.isComplete) addLine(unfinished, rest);
  // A file that becomes a link has two sections, and is published only whole.
  return { hunks, facts, isDivisible: sections === 1 && hunks.length > 1 };

  /**
   * @param {Hunk} hunk
   * @param {string} line
   */
  function addLine(hunk, line) {
    const sign = line.charAt(0);
    hunk.lines.push({
      sign,
      text: line.slice(1),
      oldNumber: sign === "+" ? null : oldNumber++,
      newNumber: sign === "-" ? null : newNumber++,
      lacksNewline: false,
    });
  }
}
