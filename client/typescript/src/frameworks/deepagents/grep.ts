/** Searching for literal text. The shell's `grep` does it, so that only the matches travel. */

import { posix } from "node:path";
import { StringDecoder } from "node:string_decoder";

import type { GrepMatch, GrepResult } from "deepagents";

import type { ModelWorkspace } from "../model-workspace.js";
import { compile } from "./pattern.js";

export interface Search {
  text: string;
  path: string;
  /** For a file's name, or if it has a slash, for its path below `path`. */
  glob?: string;
  maxCount?: number;
}

/** More than deepagents shows to a model. */
const MAX_MATCHES = 10_000;

/** With `-Z` a NUL ends the path, so the path may hold colons and line ends. */
const MATCH = /([^\0]*)\0(\d+):([^\n]*?)\r?\n/gy;

/** `grep` exits with 1 if it finds nothing, and with more if it could not search everything. */
const NOTHING_FOUND = 1;

function fileFilter({ path: base, glob }: Search): (path: string) => boolean {
  if (!glob) return () => true;
  const wanted = compile(glob);
  if (!glob.includes("/")) return (path) => wanted.test(posix.basename(path));
  return (path) => wanted.test(posix.relative(base, path)) || wanted.test(path);
}

function grepArguments({ text, path, glob }: Search): string[] {
  // What `grep` can leave out by name, it need not fetch.
  const include = glob && !/[/{]/.test(glob) ? [`--include=${glob}`] : [];
  return ["-rnHIZF", ...include, "-e", text, "--", path];
}

export async function grep(model: ModelWorkspace, search: Search): Promise<GrepResult> {
  // `grep` would take each line for a pattern of its own.
  if (search.text.includes("\n")) return { error: "the pattern must be within one line" };
  const isWanted = fileFilter(search);
  const maxCount = search.maxCount ?? MAX_MATCHES;
  const options = { ...model.scriptOptions, args: grepArguments(search) };
  const decoder = new StringDecoder();
  const matches: GrepMatch[] = [];
  let unparsed = "";
  let complaints = "";
  let isComplete = false;

  for await (const event of model.workspace.stream('grep "$@"', options)) {
    if (event.type === "exit") {
      isComplete = event.exitCode <= NOTHING_FOUND;
    } else if (event.type === "stderr") {
      complaints ||= event.data.toString();
    } else {
      unparsed += decoder.write(event.data);
      for (const [whole, path = "", line, text = ""] of unparsed.matchAll(MATCH)) {
        unparsed = unparsed.slice(whole.length);
        if (!isWanted(path)) continue;
        if (matches.length === maxCount) return { matches, truncated: true };
        matches.push({ path, line: Number(line), text });
      }
    }
  }
  if (!isComplete && matches.length === 0) {
    return { error: complaints.trim() || "the search did not finish" };
  }
  return { matches, truncated: !isComplete };
}
