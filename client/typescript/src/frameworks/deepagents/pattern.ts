/** Glob patterns: `*`, `**`, `?`, `[a-z]`, `[!a-z]` and `{a,b}`. A leading dot is not special. */

import { MirageError } from "../../errors.js";

const TOKEN = /\*\*\/|\*\*|\[!?[^\]]+\]|\{[^{}]*,[^{}]*\}|./gsu;

function translateToken(token: string): string {
  if (token === "**/") return "(?:.*/)?";
  if (token === "**") return ".*";
  if (token === "*") return "[^/]*";
  if (token === "?") return "[^/]";
  if (/^\[.+\]$/s.test(token)) return token.replaceAll("\\", "\\\\").replace(/^\[!/, "[^");
  if (/^\{.+\}$/s.test(token)) {
    const choices = token.slice(1, -1).split(",");
    return `(?:${choices.map(translate).join("|")})`;
  }
  return token.replace(/[\\^$.+()[\]{}|]/, "\\$&");
}

function translate(pattern: string): string {
  return pattern.replace(TOKEN, translateToken);
}

/** An expression that matches the whole of each path that the pattern stands for. */
export function compile(pattern: string): RegExp {
  try {
    return new RegExp(`^${translate(pattern)}$`, "su");
  } catch {
    throw new MirageError("EINVAL", `'${pattern}' is not a valid glob pattern`);
  }
}

export function hasWildcard(pattern: string): boolean {
  return /[*?[{]/.test(pattern);
}
