/** Replacing a piece of a file's text, and nothing else in it. */

import { ConflictError, MirageError } from "../../errors.js";
import type { ModelWorkspace } from "../model-workspace.js";
import { asShown, decode, encode } from "../text.js";

export interface Replacement {
  oldString: string;
  newString: string;
  replaceAll: boolean;
}

/** A model's edits of one turn run at once. Of those to one file, one wins each round. */
const MAX_ATTEMPTS = 50;

/**
 * Whether a write was refused for its `expectedVersion`. A conflict under the policy `immediate` has
 * the same code, but there the write stays staged, and another attempt would edit the file twice.
 */
function lostRace(error: unknown): boolean {
  return error instanceof ConflictError && error.message.endsWith("has changed since it was read");
}

/** The text around each occurrence of `wanted`. The empty string occurs only in an empty file. */
function around(text: string, wanted: string, path: string): string[] {
  if (wanted !== "") return text.split(wanted);
  if (text === "") return ["", ""];
  throw new MirageError("EINVAL", "old_string is empty, and the file is not", path);
}

async function editOnce(model: ModelWorkspace, path: string, change: Replacement): Promise<number> {
  // The version comes first: if the file changes after it, the write is refused.
  const { version } = await model.workspace.stat(path);
  const before = await model.read(path);
  const { text, format } = decode(before, path);

  const pieces = around(text, asShown(change.oldString, format), path);
  const occurrences = pieces.length - 1;
  if (occurrences === 0) throw new MirageError("EINVAL", "old_string was not found", path);
  if (occurrences > 1 && !change.replaceAll) {
    const advice = "give more of the text around it, or set replace_all";
    const message = `old_string occurs ${String(occurrences)} times: ${advice}`;
    throw new MirageError("EINVAL", message, path);
  }

  const after = encode(pieces.join(change.newString), format);
  await model.workspace.writeFile(path, after, { expectedVersion: version });
  model.seen.noteEdit(path, before, after);
  return occurrences;
}

/** Gives the number of replacements. If the file changes meanwhile, it starts again. */
export async function edit(
  model: ModelWorkspace,
  path: string,
  change: Replacement,
): Promise<number> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await editOnce(model, path, change);
    } catch (error) {
      if (!lostRace(error) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}
