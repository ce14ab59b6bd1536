/**
 * What a model has seen of each file, so that it does not replace what it has not seen.
 *
 * A file is known by its content and not by its version, which a sync or a `touch` changes too.
 */

import { createHash } from "node:crypto";

import { ConflictError, MirageError } from "../errors.js";

/** The lines that a read has shown: those after the first `start`, up to line `end`. */
export interface Page {
  start: number;
  end: number;
  totalLines: number;
}

interface Reading {
  digest: string;
  /** How many lines it has seen from the top, with no gap. `Infinity` if that is all of them. */
  linesSeen: number;
}

function digestOf(bytes: Buffer): string {
  return createHash("sha256").update(bytes).digest("base64");
}

export class SeenFiles {
  readonly #readings = new Map<string, Reading>();

  /** The model has read all of this content, or has written it. */
  noteWhole(path: string, bytes: Buffer): void {
    this.#readings.set(path, { digest: digestOf(bytes), linesSeen: Infinity });
  }

  notePage(path: string, bytes: Buffer, { start, end, totalLines }: Page): void {
    const digest = digestOf(bytes);
    const earlier = this.#readings.get(path);
    let linesSeen = earlier?.digest === digest ? earlier.linesSeen : 0;
    if (start <= linesSeen) linesSeen = Math.max(linesSeen, end);
    if (linesSeen >= totalLines) linesSeen = Infinity;
    this.#readings.set(path, { digest, linesSeen });
  }

  noteEdit(path: string, before: Buffer, after: Buffer): void {
    const earlier = this.#readings.get(path);
    if (earlier?.digest !== digestOf(before)) return;
    // The lines may have moved, so after a partial read none of them counts as seen.
    const linesSeen = earlier.linesSeen === Infinity ? Infinity : 0;
    this.#readings.set(path, { digest: digestOf(after), linesSeen });
  }

  /** Forgets a file, or all that is in a directory. */
  forget(path: string): void {
    for (const known of this.#readings.keys()) {
      if (known === path || known.startsWith(`${path}/`)) this.#readings.delete(known);
    }
  }

  has(path: string): boolean {
    return this.#readings.has(path);
  }

  /** Throws unless the model has seen all of `bytes`, or has never read the file. */
  checkReplaceable(path: string, bytes: Buffer): void {
    const reading = this.#readings.get(path);
    if (reading === undefined) return;
    if (reading.digest !== digestOf(bytes)) {
      throw new ConflictError("it has changed since you saw it: read it again", path);
    }
    if (reading.linesSeen !== Infinity) {
      const advice = `read on from offset ${String(reading.linesSeen)}, or edit it`;
      throw new MirageError("EPERM", `you have read only a part of it: ${advice}`, path);
    }
  }
}
