/** Bringing the changes of forks into a workspace. */

import { type Author, toAuthor } from "./authors.js";
import { isEmpty, type Scope } from "./changes.js";
import { MergeConflictError } from "./errors.js";
import { ResolutionSchema } from "./gen/mirage/v1/changes_pb.js";
import * as v1 from "./gen/mirage/v1/history_pb.js";
import type { Link } from "./link.js";
import { fromWord } from "./words.js";

export interface MergeOptions extends Scope {
  /** Whose side a conflict takes: `ours` is the workspace's. By default it is thrown. */
  resolution?: "ours" | "theirs";
}

/** A path that both sides have changed. */
export interface MergeConflict {
  path: string;
  fork: string;
  reason: string;
  ours?: Author;
  theirs?: Author;
}

function toConflict({ path, fork, reason, ours, theirs }: v1.MergeConflict): MergeConflict {
  return { path, fork, reason, ours: ours && toAuthor(ours), theirs: theirs && toAuthor(theirs) };
}

export async function merge(
  link: Link,
  workspace: string,
  forks: string[],
  options: MergeOptions,
): Promise<{ paths: string[]; count: number }> {
  if (isEmpty(options)) return { paths: [], count: 0 };
  const resolution = fromWord(ResolutionSchema, options.resolution);
  const request = { workspace, forks, paths: options.paths, resolution };
  const reply = await link.call(v1.HistoryService.method.merge, request, options);
  const [first, ...others] = reply.conflicts.map(toConflict);
  if (first) throw new MergeConflictError([first, ...others]);
  return { paths: reply.paths, count: Number(reply.count) };
}
