/** Putting a user's text into a script, where it stays text. */

import { MirageError } from "./errors.js";

/** One word, or as an array several. */
export type Words = string | number | bigint | readonly (string | number | bigint)[];

/** Whatever could mean something to the shell, within quotes or outside them. */
const SPECIAL = /[^\w./:@%+=,\u{80}-\u{10ffff}-]/gu;

/**
 * One word that stands for exactly this text.
 *
 * Special characters are written as `$'\x24'`, not put between plain quotes. So if the word lands
 * inside other quotes or a here-document by mistake, it is garbled there, but never runs.
 */
export function quote(text: string): string {
  if (text.includes("\0")) throw new MirageError("EINVAL", "a word cannot hold a NUL");
  const escaped = text.replace(
    SPECIAL,
    (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
  return escaped === text ? `'${text}'` : `$'${escaped}'`;
}

/**
 * A script with each value quoted: sh`grep -- ${pattern} ${files}`. Put no quotes around a value.
 * Backslashes reach the shell as written, except those that JavaScript needs before ` and ${.
 */
export function sh(parts: TemplateStringsArray, ...values: Words[]): string {
  const word = (value: unknown) => {
    if (["string", "number", "bigint"].includes(typeof value)) return quote(String(value));
    throw new TypeError(`sh takes strings, numbers and arrays of them, not ${typeof value}`);
  };
  const raw = parts.raw.map((part) =>
    part.replace(/\\(`|\$\{)|\\./gs, (all, kept?: string) => kept ?? all),
  );
  return String.raw({ raw }, ...values.map((value) => [value].flat().map(word).join(" ")));
}
