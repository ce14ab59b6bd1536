/**
 * A file's bytes as text for a model, and back again.
 *
 * A model does not see a byte-order mark, an encoding or a line's end, and does not write them. So
 * they are taken from the file as it was. What could not be put back that way is refused.
 */

import { isUtf8 } from "node:buffer";

import { MirageError } from "../errors.js";

type Encoding = "utf-8" | "utf-16le" | "utf-16be";

/** What is needed to store text as a file had it. */
export interface TextFormat {
  encoding: Encoding;
  hasByteOrderMark: boolean;
  /** Every line end is CRLF. A file with both kinds is shown and stored exactly as it is. */
  isCrlf: boolean;
}

export interface DecodedText {
  /** Without the byte-order mark, and with LF in place of CRLF if the format has that throughout. */
  text: string;
  format: TextFormat;
}

const BYTE_ORDER_MARK = "\uFEFF";

function encodingOf(bytes: Buffer): Encoding | undefined {
  if (isUtf8(bytes)) return "utf-8";
  if (bytes.length % 2 !== 0) return undefined;
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  return undefined;
}

function toText(bytes: Buffer, encoding: Encoding): string {
  if (encoding === "utf-16be") return Buffer.from(bytes).swap16().toString("utf-16le");
  return bytes.toString(encoding);
}

function toBytes(text: string, encoding: Encoding): Buffer {
  if (encoding === "utf-16be") return Buffer.from(text, "utf-16le").swap16();
  return Buffer.from(text, encoding);
}

/** Whether every line end is CRLF. CR CR LF does not count, since it would not come back. */
function isCrlf(text: string): boolean {
  return text.includes("\r\n") && !/(?<!\r)\n|\r\r\n/.test(text);
}

/** The text of a file in UTF-8, or in UTF-16 with a byte-order mark. Any other is `EILSEQ`. */
export function decode(bytes: Buffer, path: string): DecodedText {
  const encoding = encodingOf(bytes);
  if (encoding === undefined) throw notText(path);
  let text = toText(bytes, encoding);
  if (text.includes("\0")) throw notText(path);

  const format = {
    encoding,
    hasByteOrderMark: text.startsWith(BYTE_ORDER_MARK),
    isCrlf: isCrlf(text),
  };
  if (format.hasByteOrderMark) text = text.slice(1);
  return { text: asShown(text, format), format };
}

/** Text with the line ends that `decode` gives for this format. */
export function asShown(text: string, format: TextFormat): string {
  return format.isCrlf ? text.replaceAll("\r\n", "\n") : text;
}

/** The inverse of `decode`. */
export function encode(text: string, format: TextFormat): Buffer {
  const mark = format.hasByteOrderMark ? BYTE_ORDER_MARK : "";
  const lines = format.isCrlf ? text.replace(/\r?\n/g, "\r\n") : text;
  return toBytes(mark + lines, format.encoding);
}

/** The bytes of a file's whole new text, which may have brought the byte-order mark along. */
export function encodeReplacement(text: string, format: TextFormat): Buffer {
  const repeatsMark = format.hasByteOrderMark && text.startsWith(BYTE_ORDER_MARK);
  return encode(repeatsMark ? text.slice(1) : text, format);
}

export function notText(path: string): MirageError {
  const advice = "read it in the shell with iconv or od, change it with sed, or delete it first";
  return new MirageError("EILSEQ", `it is binary, or text that is not UTF-8: ${advice}`, path);
}
