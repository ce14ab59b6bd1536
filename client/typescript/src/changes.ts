/** Reviewing staged changes. */

import { type Author, toAuthor } from "./authors.js";
import { MirageError } from "./errors.js";
import type { Kind } from "./files.js";
import * as v1 from "./gen/mirage/v1/changes_pb.js";
import { KindSchema } from "./gen/mirage/v1/types_pb.js";
import { type CallOptions, type Link, pages } from "./link.js";
import { toWord, type Word } from "./words.js";

/** How often a review is listed again because it has changed between two of its pages. */
const REVIEW_ATTEMPTS = 5;

const HUNK_HEADER = /(?<=\n)@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/g;

export interface Scope extends CallOptions {
  /** Only what is at or below these paths. The default is everything, and an empty list is nothing. */
  paths?: string[];
}

export interface DiffOptions extends Scope {
  /** Start from this snapshot, or else from this other workspace, and not from the sources. */
  against?: string;
  /** Give binary files as `git apply` reads them. */
  binary?: boolean;
}

/** The version that a change was made from, and the one that its source has. Unset means no file. */
export interface Conflict {
  base?: string;
  theirs?: string;
  stagedBy?: Author;
  /** When the source's version was written, and by whom if a sync did that. */
  changedBy?: Author;
  /** For a call to a service that was sent and did not succeed: what is known. */
  call?: string;
}

/** A path that the next sync would publish. */
export interface Change {
  path: string;
  change: Word<typeof v1.ChangeKind>;
  kind: Kind;
  size: number;
  movedFrom?: string;
  /** Set if a sync found it in conflict. */
  conflict?: Conflict;
}

/** The staged changes at one moment. */
export interface Review {
  /** Names exactly these changes, for a sync to `expect`. */
  id: string;
  /** Each can be given to a sync as an approval. */
  changes: (Change & { id: string; authors: Author[] })[];
}

/** The four numbers in a header such as `@@ -1,3 +1,4 @@`. */
export interface Hunk {
  oldStart: number;
  oldLines: number;
  newStart: number;
  newLines: number;
}

/** One path's part of a diff. */
export interface FileDiff {
  path: string;
  /** The exact bytes, which `git apply` reads. */
  patch: Buffer;
  hunks: Hunk[];
  /** Names exactly this change. It is empty in a diff `against` something. */
  id: string;
  /** Names all the changes of the diff, for a sync to `expect`. */
  changesId: string;
}

/** To the server no paths mean all of them, which a list that was filtered down to none must not. */
export function isEmpty({ paths }: Scope): boolean {
  return paths?.length === 0;
}

export function toConflict(conflict: v1.Conflict | undefined): Conflict | undefined {
  if (!conflict) return undefined;
  const { base, theirs, stagedBy, changedBy, call } = conflict;
  return {
    base,
    theirs,
    stagedBy: stagedBy && toAuthor(stagedBy),
    changedBy: changedBy && toAuthor(changedBy),
    ...(call === undefined ? {} : { call }),
  };
}

function toChange({ path, change, kind, size, movedFrom, conflict }: v1.Change): Change {
  return {
    path,
    change: toWord(v1.ChangeKindSchema, change) as Change["change"],
    kind: toWord(KindSchema, kind) as Kind,
    size: Number(size),
    movedFrom,
    conflict: toConflict(conflict),
  };
}

async function statusPages(
  link: Link,
  workspace: string,
  scope: Scope,
  forApproval: boolean,
): Promise<v1.StatusResponse[]> {
  if (isEmpty(scope)) return [];
  const request = { workspace, paths: scope.paths, forApproval, foldRepositories: forApproval };
  const page = (pageToken: string) =>
    link.call(v1.ChangeService.method.status, { ...request, pageToken }, scope);
  const all = [];
  for await (const reply of pages(page)) all.push(reply);
  return all;
}

export async function status(link: Link, workspace: string, scope: Scope): Promise<Change[]> {
  const all = await statusPages(link, workspace, scope, false);
  return all.flatMap(({ changes }) => changes.map(toChange));
}

function toReviewed(page: v1.StatusResponse): Review["changes"] {
  const known = new Map(page.authors.map((author) => [author.id, toAuthor(author)]));
  return page.changes.map((change) => {
    const authors = change.authorIds.flatMap((id) => known.get(id) ?? []);
    return { ...toChange(change), id: change.id, authors };
  });
}

export async function review(link: Link, workspace: string, scope: Scope): Promise<Review> {
  for (let attempt = 0; attempt < REVIEW_ATTEMPTS; attempt++) {
    const all = await statusPages(link, workspace, scope, true);
    const id = all[0]?.changesId ?? "";
    if (all.every((page) => page.changesId === id)) return { id, changes: all.flatMap(toReviewed) };
  }
  throw new MirageError("EAGAIN", "the changes keep changing while they are listed");
}

async function* pieces(
  link: Link,
  workspace: string,
  options: DiffOptions,
): AsyncGenerator<v1.DiffResponse, void> {
  if (isEmpty(options)) return;
  const { paths, against, binary } = options;
  yield* link.stream(v1.ChangeService.method.diff, { workspace, paths, against, binary }, options);
}

export async function* diff(
  link: Link,
  workspace: string,
  options: DiffOptions,
): AsyncGenerator<Uint8Array, void> {
  for await (const { patch } of pieces(link, workspace, options)) yield patch;
}

function toHunk([, oldStart, oldLines, newStart, newLines]: RegExpMatchArray): Hunk {
  return {
    oldStart: Number(oldStart),
    oldLines: Number(oldLines ?? 1),
    newStart: Number(newStart),
    newLines: Number(newLines ?? 1),
  };
}

export async function fileDiffs(
  link: Link,
  workspace: string,
  options: DiffOptions,
): Promise<FileDiff[]> {
  const files: { path: string; id: string; changesId: string; parts: Uint8Array[] }[] = [];
  for await (const { path, id, changesId, patch } of pieces(link, workspace, options)) {
    const last = files.at(-1);
    if (last?.path === path && last.id === id) last.parts.push(patch);
    else files.push({ path, id, changesId, parts: [patch] });
  }
  return files.map(({ parts, ...file }) => {
    const patch = Buffer.concat(parts);
    const hunks = Array.from(patch.toString().matchAll(HUNK_HEADER), toHunk);
    return { ...file, patch, hunks };
  });
}
