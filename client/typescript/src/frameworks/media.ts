/** The kinds of file that a model is sent as they are, and not as text. */

import { posix } from "node:path";

const MEDIA = [
  { type: "image/png", extensions: [".png"], start: /^\x89PNG\r\n/ },
  { type: "image/jpeg", extensions: [".jpg", ".jpeg"], start: /^\xff\xd8\xff/ },
  { type: "image/gif", extensions: [".gif"], start: /^GIF8[79]a/ },
  { type: "image/webp", extensions: [".webp"], start: /^RIFF.{4}WEBP/s },
  { type: "application/pdf", extensions: [".pdf"], start: /^%PDF-/ },
];

/** Enough for the longest of those starts. */
const START_BYTES = 12;

export function mediaTypeOfName(path: string): string | undefined {
  const extension = posix.extname(path).toLowerCase();
  return MEDIA.find(({ extensions }) => extensions.includes(extension))?.type;
}

/** The type that the content has, if the name says that it is media at all. */
export function mediaTypeOfFile(path: string, bytes: Buffer): string | undefined {
  if (mediaTypeOfName(path) === undefined) return undefined;
  const first = bytes.toString("latin1", 0, START_BYTES);
  return MEDIA.find(({ start }) => start.test(first))?.type;
}
