/** Reviewing and publishing staged changes. */

import { ConflictError, SyncError } from "./errors.js";
import type { Kind } from "./files.js";
import * as v1 from "./gen/mirage/v1/changes_pb.js";
import { KindSchema } from "./gen/mirage/v1/types_pb.js";
import { type CallOptions, type Link, pages } from "./link.js";
import { fromWord, toWord, type Word } from "./words.js";

export interface Scope extends CallOptions {
  /** Only what is at or below these paths. The default is everything, and an empty list is nothing. */
  paths?: string[];
}

export interface SyncOptions extends Scope {
  /** What to do about a conflict. By default it is thrown, and the change stays staged. */
  resolution?: Word<typeof v1.Resolution>;
}

/** The version that a change was made from, and the one that its source has. Unset means no file. */
export interface Conflict {
  base?: string;
  theirs?: string;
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

/** What became of a path. */
export interface SyncResult {
  path: string;
  outcome: Word<typeof v1.Outcome>;
  conflict?: Conflict;
  /** Why it failed, or could not be merged. */
  reason?: string;
}

export interface SyncReport {
  results: SyncResult[];
  /** What a source could not keep, such as modes on S3. */
  warnings: string[];
}

/** To the server no paths mean all of them, which a list that was filtered down to none must not. */
export function isEmpty({ paths }: Scope): boolean {
  return paths?.length === 0;
}

function toConflict(conflict: v1.Conflict | undefined): Conflict | undefined {
  return conflict && { base: conflict.base, theirs: conflict.theirs };
}

export async function status(link: Link, workspace: string, scope: Scope): Promise<Change[]> {
  if (isEmpty(scope)) return [];
  const page = (pageToken: string) =>
    link.call(v1.ChangeService.method.status, { workspace, paths: scope.paths, pageToken }, scope);
  const all = [];
  for await (const { changes } of pages(page)) all.push(...changes);
  return all.map(({ path, change, kind, size, movedFrom, conflict }) => ({
    path,
    change: toWord(v1.ChangeKindSchema, change) as Change["change"],
    kind: toWord(KindSchema, kind) as Kind,
    size: Number(size),
    movedFrom,
    conflict: toConflict(conflict),
  }));
}

export async function* diff(
  link: Link,
  workspace: string,
  scope: Scope,
): AsyncGenerator<Uint8Array, void> {
  if (isEmpty(scope)) return;
  const request = { workspace, paths: scope.paths };
  for await (const { patch } of link.stream(v1.ChangeService.method.diff, request, scope)) {
    yield patch;
  }
}

export async function sync(
  link: Link,
  workspace: string,
  options: SyncOptions,
): Promise<SyncReport> {
  const report: SyncReport = { results: [], warnings: [] };
  if (isEmpty(options)) return report;
  const resolution = fromWord(v1.ResolutionSchema, options.resolution);
  const request = { workspace, paths: options.paths, resolution };
  let failed: SyncError | undefined;
  for await (const reply of link.stream(v1.ChangeService.method.sync, request, options)) {
    report.warnings.push(...reply.warnings);
    for (const { path, outcome, conflict, unmerged, failure } of reply.results) {
      report.results.push({
        path,
        outcome: toWord(v1.OutcomeSchema, outcome) as SyncResult["outcome"],
        conflict: toConflict(conflict),
        reason: failure?.message ?? unmerged,
      });
      if (failure) failed ??= new SyncError(failure.errno, failure.message, path, report);
    }
  }
  if (failed) throw failed;
  const [first, ...others] = report.results.filter(({ outcome }) => outcome === "conflict");
  if (!first) return report;
  const more = others.length ? ` (and ${String(others.length)} more)` : "";
  const why = first.reason ? `, and cannot be merged: ${first.reason}` : "";
  const error = new ConflictError(`changed at its source${why}${more}`, first.path);
  error.report = report;
  throw error;
}
