/** The changed rows of a table, and the changed text of a document. */

import * as v1 from "./gen/mirage/v1/render_pb.js";
import type { CallOptions, Link } from "./link.js";
import { toWord, type Word } from "./words.js";

export interface CompareOptions extends CallOptions {
  /** The file's name on the old side, if it has been moved. */
  oldPath?: string;
  /** Start from this other workspace, and not from the sources. */
  against?: string;
}

/** A column of either table. */
export interface TableColumn {
  name: string;
  change: Word<typeof v1.ColumnChange>;
  /** Its first values, if it is added or removed. */
  sample: string[];
}

/** A row that differs. Each side that has it gives its values by their columns' names. */
export interface TableRow {
  /** From 1 below the header: in the new table, unless it is removed. */
  number: number;
  before?: Record<string, string>;
  after?: Record<string, string>;
}

/** How two tables differ. A row is changed only if it differs in a column that both have. */
export interface TableDiff {
  columns: TableColumn[];
  /** The column by which rows are matched. Without one, they are matched by their order. */
  key?: string;
  /** Up to 1,000 of the rows that differ. The counts cover all. */
  rows: TableRow[];
  added: number;
  removed: number;
  changed: number;
  rowsReordered: boolean;
  columnsReordered: boolean;
}

/** How a table or a document has changed. One of the first three fields is set. */
export interface ContentDiff {
  table?: TableDiff;
  /** For a document: the hunks of a unified diff of its text. */
  hunks?: string;
  /** Why the two sides were not compared, as when one is too large. */
  skipped?: string;
  /** What the views have left out or guessed. */
  notes: string[];
}

function toTable(table: v1.TableDiff): TableDiff {
  const columns = table.columns.map(({ name, change, sample }) => ({
    name,
    change: toWord(v1.ColumnChangeSchema, change) as TableColumn["change"],
    sample,
  }));
  const side = ({ values }: v1.TableCells, lacking: TableColumn["change"]) => {
    const cells = columns.map((column, index) => ({ column, value: values[index] ?? "" }));
    const present = cells.filter(({ column }) => column.change !== lacking);
    return Object.fromEntries(present.map(({ column, value }) => [column.name, value]));
  };
  const rows = table.rows.map(({ number, before, after }) => ({
    number: Number(number),
    before: before && side(before, "added"),
    after: after && side(after, "removed"),
  }));
  return {
    columns,
    key: table.key,
    rows,
    added: Number(table.added),
    removed: Number(table.removed),
    changed: Number(table.changed),
    rowsReordered: table.rowsReordered,
    columnsReordered: table.columnsReordered,
  };
}

export async function compare(
  link: Link,
  workspace: string,
  path: string,
  { oldPath, against, signal }: CompareOptions,
): Promise<ContentDiff> {
  const request = { workspace, path, oldPath, against };
  const reply = await link.call(v1.RenderService.method.compare, request, { signal, path });
  const { difference, notes } = reply;
  if (difference.case === "table") return { table: toTable(difference.value), notes };
  if (difference.case === "hunks") return { hunks: difference.value, notes };
  return { skipped: difference.value ?? "this client does not know the server's answer", notes };
}
