/** Reading, writing and listing files. */

import { randomUUID } from "node:crypto";

import { durationFromMs, timestampDate } from "@bufbuild/protobuf/wkt";

import { chunks, type Input, isData, toBuffer } from "./bytes.js";
import { MirageError, sent } from "./errors.js";
import { FileService } from "./gen/mirage/v1/files_pb.js";
import * as v1 from "./gen/mirage/v1/types_pb.js";
import { type CallOptions, type Link, only, pump } from "./link.js";
import { Attempts } from "./retry.js";
import { toWord, type Word } from "./words.js";

export type Kind = Word<typeof v1.Kind>;

/** A file's metadata. */
export interface Stat {
  kind: Kind;
  /** In bytes. Some sources do not know it until the file is read. */
  size?: number;
  modified?: Date;
  /** The permission bits. */
  mode: number;
  /** Changes with the content. Give it to a write as `expectedVersion`. */
  version?: string;
  /** Where a symbolic link points. */
  target?: string;
}

/** One item of a walk: its metadata, or why what is at or below it cannot be shown. */
export type Entry =
  | { path: string; stat: Stat; error?: undefined }
  | { path: string; stat?: undefined; error: MirageError };

export interface ReadOptions extends CallOptions {
  /** The first byte. */
  offset?: number;
  /** How many bytes. The default is all the rest. */
  length?: number;
  /** The workspace does not take the file as read, so a later write conflicts as it would have. */
  peek?: boolean;
}

export interface WriteOptions extends CallOptions {
  /** Add the bytes at the end, as one piece. */
  append?: boolean;
  /** Fail with `EEXIST` if anything has this name. */
  exclusive?: boolean;
  /** Throw a `ConflictError` unless the file has this version. */
  expectedVersion?: string;
  /** The permission bits to give it. */
  mode?: number;
}

export interface PresignOptions extends CallOptions {
  /** For a PUT in place of a GET. Such a write is not staged. */
  write?: boolean;
  /** The default is an hour, and the most is a week. */
  lifetimeMs?: number;
}

export interface WalkOptions extends CallOptions {
  /** How many levels to go down. The default is all. */
  maxDepth?: number;
}

export function toStat(stat: v1.Stat | undefined): Stat {
  const { kind, size, modifyTime, mode, version, target } = sent(stat);
  return {
    kind: toWord(v1.KindSchema, kind) as Kind,
    size: size === undefined ? undefined : Number(size),
    modified: modifyTime && timestampDate(modifyTime),
    mode,
    version,
    target,
  };
}

/** After a broken connection, it goes on at the same offset of the same version. */
export async function* read(
  link: Link,
  workspace: string,
  path: string,
  options: ReadOptions,
): AsyncGenerator<Buffer, void> {
  const { peek, signal } = options;
  let offset = BigInt(options.offset ?? 0);
  let length = options.length === undefined ? undefined : BigInt(options.length);
  let version: string | undefined;
  for (;;) {
    const request = { workspace, file: { path }, offset, length, version, peek };
    try {
      for await (const { stat, data } of link.stream(FileService.method.read, request, {
        signal,
        path,
      })) {
        version ??= stat?.version;
        offset += BigInt(data.length);
        if (length !== undefined) length -= BigInt(data.length);
        if (data.length) yield toBuffer(data);
      }
      return;
    } catch (error) {
      await new Attempts(signal).after(error, version !== undefined && offset > request.offset);
    }
  }
}

/** Only content that is at hand can be sent again. */
export async function write(
  link: Link,
  workspace: string,
  path: string,
  input: Input,
  { append, exclusive, expectedVersion, mode, signal }: WriteOptions,
): Promise<Stat> {
  const position = append ? ({ case: "append", value: true } as const) : undefined;
  const requestId = randomUUID();
  async function* messages() {
    yield { header: { workspace, path, position, exclusive, expectedVersion, mode, requestId } };
    for await (const data of chunks(input)) yield { data };
    yield { finish: true };
  }
  const attempts = new Attempts(signal);
  if (!isData(input)) await link.ready({ signal });
  for (;;) {
    await link.connect({ signal });
    const exchange = link.open(FileService.method.write, { signal, path });
    void pump(exchange, messages());
    try {
      return toStat((await only(exchange.replies)).stat);
    } catch (error) {
      if (!isData(input)) throw error;
      await attempts.after(error, true);
    }
  }
}

export async function presign(
  link: Link,
  workspace: string,
  path: string,
  { write, lifetimeMs, signal }: PresignOptions,
): Promise<string> {
  const lifetime = lifetimeMs === undefined ? undefined : durationFromMs(lifetimeMs);
  const request = { workspace, path, write, lifetime };
  const { url } = await link.call(FileService.method.presign, request, { signal, path });
  return url;
}

export async function* walk(
  link: Link,
  workspace: string,
  path: string,
  { maxDepth, signal }: WalkOptions,
): AsyncGenerator<Entry, void> {
  const request = { workspace, path, maxDepth };
  for await (const { entries } of link.stream(FileService.method.walk, request, { signal, path })) {
    for (const { path, result } of entries) {
      yield result.case === "failure"
        ? { path, error: new MirageError(result.value.errno, result.value.message, path) }
        : { path, stat: toStat(result.value) };
    }
  }
}
