/** Many changes to files in one commit. */

import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromDate } from "@bufbuild/protobuf/wkt";

import { type Data, toBuffer } from "./bytes.js";
import { ConflictError, MirageError } from "./errors.js";
import type { WriteOptions } from "./files.js";
import { FileService, type OperationSchema } from "./gen/mirage/v1/files_pb.js";
import type { CallOptions, Link } from "./link.js";

/** What `setAttributes` changes. What is left out stays as it is. */
export interface Attributes {
  /** The permission bits. */
  mode?: number;
  modified?: Date;
  /** The file is cut to this length, or padded with zeros. */
  size?: number;
  /** Change a final symbolic link itself. */
  noFollow?: boolean;
}

/** One change of `Workspace.apply`. It sees the result of those before it. */
export type Operation =
  | ({ type: "writeFile"; path: string; content: Data } & Omit<WriteOptions, keyof CallOptions>)
  | { type: "mkdir"; path: string; recursive?: boolean }
  | { type: "rm"; path: string; recursive?: boolean; expectedVersion?: string }
  | { type: "rename"; path: string; to: string }
  | { type: "copyFile"; path: string; to: string }
  | { type: "symlink"; path: string; target: string }
  | ({ type: "setAttributes"; path: string } & Attributes);

export interface ApplyOptions extends CallOptions {
  /** Skip a change that fails, and make the others. */
  keepGoing?: boolean;
}

/** A change that `keepGoing` has skipped. */
export interface Skipped {
  /** Its place among the operations. */
  index: number;
  error: MirageError;
}

function toChange(operation: Operation): MessageInitShape<typeof OperationSchema>["change"] {
  const { path } = operation;
  switch (operation.type) {
    case "writeFile": {
      const { content, append, exclusive, expectedVersion, mode } = operation;
      const position = append ? ({ case: "append", value: true } as const) : undefined;
      const header = { path, position, exclusive, expectedVersion, mode };
      return { case: "write", value: { header, data: toBuffer(content) } };
    }
    case "mkdir":
      return { case: "mkdir", value: { path, parents: operation.recursive } };
    case "rm": {
      const { recursive, expectedVersion } = operation;
      return { case: "delete", value: { path, recursive, expectedVersion } };
    }
    case "rename":
      return { case: "rename", value: { fromPath: path, toPath: operation.to } };
    case "copyFile":
      return { case: "copy", value: { fromPath: path, toPath: operation.to } };
    case "symlink":
      return { case: "symlink", value: { path, target: operation.target } };
    case "setAttributes": {
      const { mode, modified, noFollow } = operation;
      const size = operation.size === undefined ? undefined : BigInt(operation.size);
      const modifyTime = modified && timestampFromDate(modified);
      return { case: "setAttributes", value: { path, mode, modifyTime, size, noFollow } };
    }
    default:
      throw new TypeError(`unknown type of operation: ${(operation as Operation).type}`);
  }
}

export async function apply(
  link: Link,
  workspace: string,
  given: Iterable<Operation>,
  { keepGoing, signal }: ApplyOptions,
): Promise<Skipped[]> {
  const all = [...given];
  const operations = all.map((operation) => ({ change: toChange(operation), mayFail: keepGoing }));
  const reply = await link.call(FileService.method.apply, { workspace, operations }, { signal });
  const skipped = [];
  for (const { index, failure } of reply.results) {
    if (!failure) continue;
    const path = all[index]?.path;
    const error =
      failure.errno === "ESTALE"
        ? new ConflictError(failure.message, path)
        : new MirageError(failure.errno, failure.message, path);
    skipped.push({ index, error });
  }
  return skipped;
}
