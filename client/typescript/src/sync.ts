/** Syncs, and the checks that come before them. */

import type { MessageInitShape } from "@bufbuild/protobuf";

import { type Conflict, type Hunk, isEmpty, type Scope, toConflict } from "./changes.js";
import { CheckError, ConflictError, MirageError, SyncError } from "./errors.js";
import { type ExecResult, toResult } from "./exec.js";
import * as v1 from "./gen/mirage/v1/changes_pb.js";
import { type CheckRunSchema, ExecService } from "./gen/mirage/v1/exec_pb.js";
import type { CallOptions, Link } from "./link.js";
import { fromWord, toWord, type Word } from "./words.js";

/** Leave to publish one change as it was shown. */
export interface Approval {
  path: string;
  /** The id that `review` or `fileDiffs` gave it. */
  id: string;
  /** Only these hunks. The default is all of it, and an empty list is none. */
  onlyHunks?: Hunk[];
}

export interface SyncOptions extends Scope {
  /** What to do about a conflict. By default it is thrown, and the change stays staged. */
  resolution?: Word<typeof v1.Resolution>;
  /** The id of a review. Nothing is published if the changes are others by now. */
  expect?: string;
  /** Only these changes. Nothing is published if one of them has changed, or if the list is empty. */
  approvals?: Approval[];
  /** What the log of publications says of it. */
  message?: string;
  /** Publish nothing, and tell what would become of each path. */
  dryRun?: boolean;
  /** Check every base first, and publish nothing if any path could not go. */
  allOrNothing?: boolean;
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
  /** What a source could not keep, such as modes on S3, and what could not be reverted. */
  warnings: string[];
  /** Its number in `publications`, if it has published anything. */
  publication?: number;
}

interface Planes {
  data: Link;
  command: Link;
}

function toApproval({ path, id, onlyHunks = [] }: Approval) {
  const hunks = onlyHunks.map((hunk) => ({
    oldStart: BigInt(hunk.oldStart),
    oldLines: BigInt(hunk.oldLines),
    newStart: BigInt(hunk.newStart),
    newLines: BigInt(hunk.newLines),
  }));
  return { path, id, hunks };
}

export async function runCheck(
  link: Link,
  workspace: string,
  check: MessageInitShape<typeof CheckRunSchema>,
  { signal }: CallOptions,
): Promise<ExecResult> {
  return toResult(await link.call(ExecService.method.exec, { workspace, check }, { signal }));
}

/** The replies to a sync, for which it first runs the checks that have yet to pass. */
async function* replies(
  planes: Planes,
  workspace: string,
  options: SyncOptions,
): AsyncGenerator<v1.SyncResponse, void> {
  const { paths, expect, message, dryRun, allOrNothing } = options;
  const approved = options.approvals?.filter(({ onlyHunks }) => onlyHunks?.length !== 0);
  if (isEmpty(options) || approved?.length === 0) return;
  if (expect === "") throw new MirageError("EINVAL", "expect is empty: give the id of a review");
  const resolution = fromWord(v1.ResolutionSchema, options.resolution);
  const choice = { paths, expect, approvals: approved?.map(toApproval) };
  const send = () => {
    const request = { workspace, ...choice, resolution, message, dryRun, allOrNothing };
    return planes.data.stream(v1.ChangeService.method.sync, request, options);
  };

  let waiting: v1.SyncResponse | undefined;
  for await (const reply of send()) {
    if (reply.pendingChecks.length) {
      waiting = reply;
      break;
    }
    yield reply;
  }
  if (!waiting) return;
  if (!approved) choice.expect = waiting.changesId;
  for (const name of waiting.pendingChecks) {
    const result = await runCheck(planes.command, workspace, { name, ...choice }, options);
    if (result.exitCode !== 0) throw new CheckError(name, result);
  }
  yield* send();
}

export async function sync(
  planes: Planes,
  workspace: string,
  options: SyncOptions,
): Promise<SyncReport> {
  const report: SyncReport = { results: [], warnings: [] };
  let failed: SyncError | undefined;
  for await (const reply of replies(planes, workspace, options)) {
    report.warnings.push(...reply.warnings);
    if (reply.publication) report.publication = Number(reply.publication);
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
  const cause = first.conflict?.call ?? `changed at its source${why}`;
  const error = new ConflictError(`${cause}${more}`, first.path);
  error.report = report;
  throw error;
}
