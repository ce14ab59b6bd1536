// Building elements. Every string becomes a text node, with its invisible characters spelled out.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | boolean | undefined | ((event: any) => unknown)>} Attributes */

/** What could hide or reorder text. A tab and the selector that ends many emoji are left alone. */
const INVISIBLE = /(?!\t|\ufe0f)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** Each mark is an element, so a text that is full of them has the rest spelled out in plain text. */
const MOST_MARKS = 20;

/** @param {string} character */
function spell(character) {
  if (character === "\n") return "\\n";
  if (character === "\r") return "\\r";
  const code = character.codePointAt(0) ?? 0;
  return `U+${code.toString(16).toUpperCase().padStart(4, "0")}`;
}

/**
 * A text for an attribute or a title, where no mark can be drawn.
 * @param {string} text
 */
export function plain(text) {
  return text.replace(INVISIBLE, (character) => `‹${spell(character)}›`);
}

/**
 * @param {Element} parent
 * @param {string} text
 */
function appendText(parent, text) {
  let end = 0;
  let marks = 0;
  for (const match of text.matchAll(INVISIBLE)) {
    if (marks++ === MOST_MARKS) break;
    const mark = document.createElement("span");
    mark.className = "invisible";
    mark.textContent = spell(match[0]);
    parent.append(text.slice(end, match.index), mark);
    end = match.index + match[0].length;
  }
  parent.append(plain(text.slice(end)));
}

/**
 * Replaces what an element holds.
 * @template {Element} E
 * @param {E} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat()) {
    if (typeof child === "string") appendText(parent, child);
    else if (child) parent.append(child);
  }
  return parent;
}

/**
 * Makes an element. An attribute such as `onclick` is a function that listens to that event.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (typeof value === "string") element.setAttribute(name, plain(value));
    else if (value) element.setAttribute(name, "");
  }
  return fill(element, ...children);
}

/**
 * @param {string} style Its classes, such as "primary".
 * @param {() => unknown} onclick
 * @param {Child[]} children
 */
export function button(style, onclick, ...children) {
  return el("button", { type: "button", class: `button ${style}`, onclick }, ...children);
}

/**
 * A row of buttons, of which one is pressed.
 * @template {string} Value
 * @param {[Value, string][]} options Each value, with its label.
 * @param {Value} chosen
 * @param {(value: Value) => void} onchoose
 */
export function segmented(options, chosen, onchoose) {
  const buttons = options.map(([value, label]) => {
    const option = button("", () => onchoose(value), label);
    option.ariaPressed = String(value === chosen);
    return option;
  });
  return el("div", { class: "segmented", role: "group" }, buttons);
}

/**
 * A text of several lines, such as a script.
 * @param {string} text
 * @param {(line: string) => Child[]} paint
 */
export function block(text, paint = (line) => [line]) {
  const lines = text.trimEnd().split("\n");
  return el(
    "pre",
    { class: "block" },
    lines.map((line) => el("div", {}, paint(line))),
  );
}

/**
 * A list that shows only its start, and says so.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => Child | Child[]} describe
 */
export function shortList(items, describe, most = 100) {
  const shown = items.slice(0, most).map((item) => el("li", {}, describe(item)));
  const left = items.length - shown.length;
  const rest = left > 0 && el("li", { class: "muted" }, `and ${left.toLocaleString("en")} more`);
  return el("ul", { class: "list" }, shown, rest);
}
