/** The API's enums as the words that the command line uses. */

import type { DescEnum } from "@bufbuild/protobuf";

import { MirageError } from "./errors.js";

/** The words of a generated enum. */
export type Word<Enum> = Lowercase<Exclude<keyof Enum & string, "UNSPECIFIED">>;

/** A value that is newer than these stubs is "unknown". */
export function toWord(schema: DescEnum, value: number): string {
  return schema.value[value]?.localName.toLowerCase() ?? "unknown";
}

/** No word stands for the default. */
export function fromWord(schema: DescEnum, word: string | undefined): number {
  if (word === undefined) return 0;
  const known = schema.values
    .slice(1)
    .map(({ number }) => [toWord(schema, number), number] as const);
  const value = new Map(known).get(word);
  if (value !== undefined) return value;
  const choices = known.map(([name]) => name).join(", ");
  throw new MirageError("EINVAL", `unknown ${schema.name} '${word}' (use one of: ${choices})`);
}
