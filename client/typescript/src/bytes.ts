/** Content on its way to and from a server. */

import { Readable } from "node:stream";

/** Bytes, or text as UTF-8. */
export type Data = string | Uint8Array;

/** Content that is at hand, or that comes bit by bit, as from a Node or a web stream. */
export type Input = Data | Iterable<Data> | AsyncIterable<Data>;

/** The most bytes in one message. */
const MAX_CHUNK = 1 << 20;

export function isData(input: Input): input is Data {
  return typeof input === "string" || input instanceof Uint8Array;
}

/** A view of the same bytes, with no copy. */
export function toBuffer(data: Data): Buffer {
  if (typeof data === "string") return Buffer.from(data);
  if (!ArrayBuffer.isView(data)) throw new TypeError("expected a string or a Uint8Array");
  return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
}

/** Keeps a stream that fails before it is read from ending the process. Reading it then throws. */
export function deferErrors(input: Input | undefined): void {
  if (input instanceof Readable) input.on("error", () => undefined);
}

/** The input in pieces that fit a message. */
export async function* chunks(input: Input): AsyncGenerator<Buffer, void> {
  for await (const data of isData(input) ? [input] : input) {
    const bytes = toBuffer(data);
    for (let at = 0; at < bytes.length; at += MAX_CHUNK) yield bytes.subarray(at, at + MAX_CHUNK);
  }
}
