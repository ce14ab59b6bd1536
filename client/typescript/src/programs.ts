/** The real programs of a workspace, and the tokens of its allowed hosts. */

import { delimiter, isAbsolute, resolve } from "node:path";

import type { MessageInitShape } from "@bufbuild/protobuf";

import type { HostCredentialSchema, ProgramsSchema } from "./gen/mirage/v1/workspaces_pb.js";
import { variable } from "./settings.js";

/** If the server `isOurs`, it looks for them on this process's `PATH`, whoever started it. */
export function toPrograms(
  programs: boolean | string[],
  isOurs: boolean,
): MessageInitShape<typeof ProgramsSchema> | undefined {
  const directories = isOurs ? (variable("PATH") ?? "").split(delimiter) : [];
  const path = directories.filter((directory) => isAbsolute(directory));
  if (programs === true) return { all: true, path };
  if (programs === false || programs.length === 0) return undefined;
  return { names: programs, path };
}

/** `tokens` has the file of each host's bearer token. */
export function toCredentials(
  tokens: Record<string, string>,
  isOurs: boolean,
): MessageInitShape<typeof HostCredentialSchema>[] {
  return Object.entries(tokens).map(([host, file]) => ({
    host,
    secret: { place: { case: "file", value: isOurs ? resolve(file) : file } },
  }));
}
