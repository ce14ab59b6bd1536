// Colours for source code. Each line is coloured alone, since a hunk may start anywhere. So the middle
// of a comment or a string of several lines is taken for code.
//
// No pattern here can fail after a long match, so the time is linear in the line's length.

import { el } from "./dom.js";

/** @typedef {{pattern: RegExp, keywords: Set<string>, ignoresCase: boolean}} Language */

const DOUBLE_QUOTED = /"(?:\\.|[^"\\])*"?/;
const ANY_QUOTED = /"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|`(?:\\.|[^`\\])*`?/;
const SLASH_COMMENT = /\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?: .*|\/|$)/;
const HASH_COMMENT = /(?<=^|\s)#.*/;
const NOTHING = /(?!)/;

const C_WORDS = `break case catch class const continue default do else enum extends false final finally
  for if import interface new null package private protected public return static struct switch this
  throw true try void while`;

/** Extensions, comments, strings, and keywords. */
const DEFINITIONS = /** @type {[string, RegExp, RegExp, string][]} */ ([
  [
    "js mjs cjs jsx ts tsx",
    SLASH_COMMENT,
    ANY_QUOTED,
    `${C_WORDS} as async await export from function in let of type typeof undefined var yield`,
  ],
  [
    "c h cc cpp hpp cs java kt scala swift php proto css scss",
    SLASH_COMMENT,
    ANY_QUOTED,
    `${C_WORDS} bool char double float fun func include int let long namespace typedef using val var`,
  ],
  ["go", SLASH_COMMENT, ANY_QUOTED, `${C_WORDS} chan defer func go map nil range select type var`],
  [
    "rs",
    SLASH_COMMENT,
    DOUBLE_QUOTED,
    `as async await break const continue crate dyn else enum false fn for if impl in let loop match mod
     move mut pub ref return self Self static struct super trait true type unsafe use where while`,
  ],
  [
    "py pyi rb r",
    HASH_COMMENT,
    ANY_QUOTED,
    `and as assert async await break class continue def del elif else end except False finally for from
     if import in is lambda None nil not or pass raise return self True try while with yield`,
  ],
  [
    "sh bash zsh dockerfile makefile",
    HASH_COMMENT,
    ANY_QUOTED,
    "case do done elif else esac exit export fi for function if in local return then until while",
  ],
  ["yaml yml toml ini cfg conf env tf", HASH_COMMENT, DOUBLE_QUOTED, "false null true"],
  ["json jsonl ndjson ipynb", NOTHING, DOUBLE_QUOTED, "false null true"],
  [
    "sql",
    /--.*/,
    ANY_QUOTED,
    `alter and as by case create delete distinct drop else end from group having in insert into is join
     left limit not null on or order select set table then union update values view when where with`,
  ],
  ["html htm xml svg vue", /<!--.*?(?:-->|$)/, DOUBLE_QUOTED, ""],
  ["md markdown", /^>.*/, /`[^`]*`?/, ""],
]);

/** What else is a keyword in some languages: a tag, a heading or a key. */
const KEYWORD_PATTERNS = new Map([
  ["html", /<\/?[\w:-]+|\/?>/],
  ["md", /^#{1,6} .*/],
  ["yaml", /^\s*[\w.-]+(?=\s*[:=])/],
]);

/** @type {Map<string, Language>} */
const LANGUAGES = new Map();
for (const [names, comment, string, words] of DEFINITIONS) {
  const extensions = names.split(" ");
  const keyword = KEYWORD_PATTERNS.get(extensions[0]) ?? NOTHING;
  const parts = Object.entries({
    comment,
    string,
    keyword,
    number: /\d[\w.]*/,
    word: /[A-Za-z_]\w*/,
  });
  const pattern = new RegExp(
    parts.map(([kind, { source }]) => `(?<${kind}>${source})`).join("|"),
    "gs",
  );
  const language = { pattern, keywords: new Set(words.split(/\s+/)), ignoresCase: names === "sql" };
  for (const extension of extensions) LANGUAGES.set(extension, language);
}

/**
 * By a file's extension, or by its name if it has none.
 * @param {string} path
 */
export function languageOf(path) {
  return LANGUAGES.get(path.split(/[./]/).at(-1)?.toLowerCase() ?? "");
}

/**
 * @param {RegExpExecArray} match
 * @param {Language} language
 */
function kindOf(match, language) {
  const [kind] = Object.entries(match.groups ?? {}).find(([, text]) => text !== undefined) ?? [];
  if (kind !== "word") return kind;
  if (language.keywords.has(language.ignoresCase ? match[0].toLowerCase() : match[0])) {
    return "keyword";
  }
  return match.input[match.index + match[0].length] === "(" ? "call" : undefined;
}

/**
 * The stretches of a line, each with where it ends and its colour.
 * @param {string} line
 * @param {Language | undefined} language
 */
function stretches(line, language) {
  /** @type {{end: number, kind?: string}[]} */
  const found = [];
  if (language) {
    for (const match of line.matchAll(language.pattern)) {
      const kind = kindOf(match, language);
      if (kind) found.push({ end: match.index }, { end: match.index + match[0].length, kind });
    }
  }
  return [...found, { end: line.length }];
}

/**
 * A line in colours.
 * @param {string} line
 * @param {Language | undefined} language
 * @param {[number, number]} edited The part that differs from the line's other side.
 */
export function highlight(line, language, [editStart, editEnd] = [0, 0]) {
  const parts = [];
  let start = 0;
  for (const { end, kind } of stretches(line, language)) {
    for (const cut of [editStart, editEnd, end]) {
      if (cut <= start || cut > end) continue;
      const isEdited = start >= editStart && cut <= editEnd;
      const classes = [kind && `syntax-${kind}`, isEdited && "edited"].filter(Boolean).join(" ");
      const text = line.slice(start, cut);
      parts.push(classes ? el("span", { class: classes }, text) : text);
      start = cut;
    }
  }
  return parts;
}

/** @param {string} line */
export function highlightShell(line) {
  return highlight(line, LANGUAGES.get("sh"));
}
