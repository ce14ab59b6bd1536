/** Listing a directory, and finding files by name. */

import { posix } from "node:path";

import type { FileInfo, GlobResult, LsResult } from "deepagents";

import type { Stat } from "../../files.js";
import type { ModelWorkspace } from "../model-workspace.js";
import { compile, hasWildcard } from "./pattern.js";

/** More than deepagents shows to a model. */
const MAX_FILES = 10_000;

function toInfo(path: string, stat: Stat | undefined): FileInfo {
  const isDirectory = stat?.kind === "directory";
  return {
    path: isDirectory ? `${path}/` : path,
    is_dir: isDirectory,
    size: stat?.size,
    modified_at: stat?.modified?.toISOString(),
  };
}

export async function list(model: ModelWorkspace, directory: string): Promise<LsResult> {
  const entries = await model.workspace.list(directory);
  return { files: entries.map(({ path, stat }) => toInfo(posix.join(directory, path), stat)) };
}

/** It walks only where the pattern can match, since a mount may be a large bucket. */
export async function glob(
  model: ModelWorkspace,
  pattern: string,
  base: string,
): Promise<GlobResult> {
  // A missing base is an error, unlike a missing directory in the pattern.
  await model.workspace.stat(base);

  const repeatsBase = pattern.startsWith(`${base}/`);
  const names = (repeatsBase ? pattern.slice(base.length) : pattern).split("/").filter(Boolean);
  const firstWildcard = names.findIndex(hasWildcard);
  const fixedCount = firstWildcard === -1 ? names.length - 1 : firstWildcard;
  const directory = posix.join(base, ...names.slice(0, fixedCount));
  const rest = names.slice(fixedCount);
  const wanted = compile(rest.join("/"));
  const maxDepth = pattern.includes("**") ? undefined : rest.length;

  const files: FileInfo[] = [];
  const start = await model.statIfPresent(directory);
  if (start?.kind !== "directory") return { files };

  let truncated = false;
  for await (const { path, stat } of model.workspace.walk(directory, { maxDepth })) {
    if (stat === undefined) {
      truncated = true;
    } else if (wanted.test(path)) {
      if (files.length === MAX_FILES) return { files, truncated: true };
      files.push(toInfo(posix.join(directory, path), stat));
    }
  }
  return { files, truncated };
}
