/** One output of a running script, as text. */

import { StringDecoder } from "node:string_decoder";

const DEFAULT_MAX_BYTES = 1 << 20;

/** It passes all the text on as it comes, and keeps the end of it. */
export class Output {
  /** How many bytes at the start were not kept. */
  droppedBytes = 0;
  readonly #decoder = new StringDecoder();
  readonly #pieces: Buffer[] = [];
  #keptBytes = 0;

  constructor(
    private readonly listener?: (text: string) => void,
    private readonly maxBytes = DEFAULT_MAX_BYTES,
  ) {}

  add(bytes: Buffer): void {
    this.#tell(this.#decoder.write(bytes));
    this.#pieces.push(bytes);
    this.#keptBytes += bytes.length;
    while (this.#keptBytes > this.maxBytes) {
      const first = this.#pieces.shift();
      if (first === undefined) return;
      const excess = Math.min(first.length, this.#keptBytes - this.maxBytes);
      if (excess < first.length) this.#pieces.unshift(first.subarray(excess));
      this.#keptBytes -= excess;
      this.droppedBytes += excess;
    }
  }

  /** Ends it, and gives what was kept. */
  finish(): string {
    this.#tell(this.#decoder.end());
    return withoutNul(Buffer.concat(this.#pieces).toString());
  }

  #tell(text: string): void {
    if (text !== "") this.listener?.(withoutNul(text));
  }
}

/** Some models' APIs, and PostgreSQL as Mastra's storage, refuse text with a NUL. */
function withoutNul(text: string): string {
  return text.replaceAll("\0", "\uFFFD");
}
