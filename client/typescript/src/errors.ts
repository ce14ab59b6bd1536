/** Failures, with an errno's name as their `code`, as Node's own have. */

import { fromBinary } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { AnySchema, DurationSchema, durationMs } from "@bufbuild/protobuf/wkt";
import { status, type StatusObject } from "@grpc/grpc-js";

import type { ExecResult } from "./exec.js";
import type { MergeConflict } from "./merge.js";
import type { SyncReport } from "./sync.js";

/** A failed call. */
export class MirageError extends Error {
  override name = "MirageError";
  /** How long the server asks for before another try, if it says. */
  retryAfterMs?: number;

  constructor(
    /** An errno's name, such as `ENOENT`. */
    readonly code: string,
    message: string,
    /** The path that the call was about, if it was about one. */
    readonly path?: string,
  ) {
    super(`${code}: ${path === undefined ? "" : `${path}: `}${message}`);
  }
}

/** Someone else changed a file first. Nothing of theirs was overwritten. Its code is `ESTALE`. */
export class ConflictError extends MirageError {
  override name = "ConflictError";
  /** From a sync: what became of every path. */
  report?: SyncReport;

  constructor(message: string, path?: string) {
    super("ESTALE", message, path);
  }
}

/** Both sides of a merge have changed a path. Nothing was merged. */
export class MergeConflictError extends ConflictError {
  override name = "MergeConflictError";

  constructor(readonly conflicts: [MergeConflict, ...MergeConflict[]]) {
    super(conflicts[0].reason, conflicts[0].path);
  }
}

/** One of the workspace's checks has failed, so nothing was published. Its code is `EPERM`. */
export class CheckError extends MirageError {
  override name = "CheckError";

  constructor(
    readonly check: string,
    readonly result: ExecResult,
  ) {
    super("EPERM", `the check ${check} exited with ${String(result.exitCode)}`);
  }
}

/** A sync that could not publish a path, for another cause than a conflict. */
export class SyncError extends MirageError {
  override name = "SyncError";

  constructor(
    code: string,
    message: string,
    path: string,
    /** What became of every path. */
    readonly report: SyncReport,
  ) {
    super(code, message, path);
  }
}

/** A call that broke off with no word from Mirage. It may or may not have taken effect. */
export class LostError extends MirageError {
  /** gRPC found no connection to put it on, so it has certainly had no effect. */
  readonly isUnsent: boolean;

  constructor(message: string, path?: string) {
    super("EHOSTUNREACH", message, path);
    this.isUnsent = /^(No connection established|Name resolution failed)/.test(message);
  }
}

/** The codes of statuses that Mirage did not send. Any other means a broken connection. */
const FOREIGN: Partial<Record<status, string>> = {
  [status.DEADLINE_EXCEEDED]: "ETIMEDOUT",
  [status.UNIMPLEMENTED]: "ENOTSUP",
  [status.UNAUTHENTICATED]: "EKEYREJECTED",
  [status.PERMISSION_DENIED]: "EACCES",
  [status.OUT_OF_RANGE]: "E2BIG",
  [status.RESOURCE_EXHAUSTED]: "E2BIG",
};

/** The values of one length-delimited field. That is all it takes to read `google.rpc`'s messages. */
function field(message: Uint8Array | undefined, wanted: number): Uint8Array[] {
  const reader = new BinaryReader(message ?? new Uint8Array());
  const values = [];
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    if (number === wanted && type === WireType.LengthDelimited) values.push(reader.bytes());
    else reader.skip(type, number);
  }
  return values;
}

/** The error that a gRPC status reports. */
export function fromStatus({ code, details, metadata }: StatusObject, path?: string): MirageError {
  const [encoded] = metadata.get("grpc-status-details-bin") as Buffer[];
  const all = field(encoded, 3).map((bytes) => fromBinary(AnySchema, bytes));
  const detail = (type: string) => all.find((it) => it.typeUrl.endsWith(`/${type}`))?.value;
  const info = detail("google.rpc.ErrorInfo");
  const [reason, domain] = [1, 2].map((number) => Buffer.concat(field(info, number)).toString());
  const errno = domain === "mirage" ? reason : FOREIGN[code];
  if (errno === undefined) return new LostError(details, path);
  const error =
    errno === "ESTALE" ? new ConflictError(details, path) : new MirageError(errno, details, path);
  const [delay] = field(detail("google.rpc.RetryInfo"), 1);
  if (delay) error.retryAfterMs = durationMs(fromBinary(DurationSchema, delay));
  return error;
}

/** A field that the server always sends. */
export function sent<T>(value: T | undefined): T {
  if (value === undefined) throw new MirageError("EIO", "the server's reply is incomplete");
  return value;
}
