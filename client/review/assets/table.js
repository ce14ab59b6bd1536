// Drawing the rows and columns in which two tables differ.

import { button, el, fill, shortList } from "./dom.js";
import { changeMark, count } from "./format.js";
import { notice } from "./notices.js";

/** A cell's text is cut here, until the person asks for the rest. */
const LONGEST_CELL = 500;

/** About how many cells are drawn at a time. */
const PAGE_CELLS = 3000;

/** @param {string} value */
function cellText(value) {
  if (value === "") return el("span", { class: "remark" }, "empty");
  const hidden = value.length - LONGEST_CELL;
  const cell = el("span");
  const showAll = () => fill(cell, value);
  const more = hidden > 0 && button("small", showAll, `${count(hidden, "more character")}…`);
  return fill(cell, value.slice(0, LONGEST_CELL), more);
}

/** @param {TableDiff["rows"][number]} row */
function styleOf({ before, after }) {
  if (!before) return "added";
  return after ? "changed" : "removed";
}

/** @param {TableDiff["rows"][number]} row */
function drawRow(row) {
  const { number, before, after } = row;
  const style = styleOf(row);
  const cells = (after ?? before ?? []).map((_, index) => {
    const old = before?.[index] ?? null;
    const fresh = after?.[index] ?? null;
    if (style !== "changed" || old === fresh) {
      const value = fresh ?? old;
      return el("td", {}, value !== null && cellText(value));
    }
    const was = old !== null && el("del", {}, cellText(old));
    return el("td", {}, was, fresh !== null && el("ins", {}, cellText(fresh)));
  });
  const mark = changeMark({ change: style === "removed" ? "deleted" : style });
  return el("tr", { class: style }, el("th", {}, mark, ` ${number}`), cells);
}

/** @param {TableDiff} diff */
function summary(diff) {
  const counts = `${count(diff.added, "row")} added, ${diff.removed} removed, ${diff.changed} changed.`;
  return el(
    "p",
    { class: "muted" },
    counts,
    diff.key !== null && [" Rows are matched by ", el("code", {}, diff.key), "."],
    diff.rows_reordered && " The rows are in another order.",
    diff.columns_reordered && " The columns are in another order.",
  );
}

/** @param {TableDiff} diff */
export function tableView(diff) {
  const changedColumns = diff.columns.filter(({ change }) => change !== "kept");
  const isWholeTable = changedColumns.length === diff.columns.length && diff.rows.length > 0;
  const columns = shortList(changedColumns, ({ name, change, sample }) => [
    "The column ",
    el("code", {}, name),
    ` is ${change}. It starts: ${sample.map((value) => value.slice(0, 40)).join(", ")}`,
  ]);
  const names = diff.columns.map(({ name, change }) => el("th", { class: change }, cellText(name)));
  const body = el("tbody");
  const more = el("div", { class: "more" }, button("", drawPage, "Show more rows"));

  function drawPage() {
    const start = body.childElementCount;
    const end = start + Math.ceil(PAGE_CELLS / diff.columns.length);
    body.append(...diff.rows.slice(start, end).map(drawRow));
    if (end >= diff.rows.length) more.replaceChildren();
  }

  drawPage();
  const table = el("table", {}, el("thead", {}, el("tr", {}, el("th", {}, "Row"), names)), body);
  const differing = diff.added + diff.removed + diff.changed;
  const cut = `Only the first ${diff.rows.length} of ${count(differing, "row")} that differ are listed.`;
  return el(
    "div",
    { class: "stack" },
    summary(diff),
    changedColumns.length > 0 && !isWholeTable && notice("info", columns),
    differing > diff.rows.length && notice("warning", cut),
    diff.rows.length > 0 && el("div", { class: "rows" }, table),
    more,
  );
}
