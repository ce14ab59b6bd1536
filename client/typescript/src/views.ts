/** Reading and writing views such as `t.parquet@csv`, which the command plane makes. */

import { chunks, type Input, toBuffer } from "./bytes.js";
import { MirageError } from "./errors.js";
import { read, type ReadOptions } from "./files.js";
import { RenderService } from "./gen/mirage/v1/render_pb.js";
import { type CallOptions, type Link, only, pump } from "./link.js";

export interface WriteViewOptions extends CallOptions {
  /** Throw a `ConflictError` unless the stored file has this version. */
  expectedVersion?: string;
}

/** A view can only be made from its start. What it has left out or guessed becomes a warning. */
async function* readView(
  link: Link,
  workspace: string,
  path: string,
  { offset = 0, length = Infinity, signal }: ReadOptions,
): AsyncGenerator<Buffer, void> {
  const replies = link.stream(RenderService.method.render, { workspace, path }, { signal, path });
  const end = offset + length;
  let position = 0;
  for await (const { data, notes } of replies) {
    for (const note of notes) process.emitWarning(note, "MirageViewWarning");
    const piece = data.subarray(Math.max(offset - position, 0), end - position);
    if (piece.length) yield toBuffer(piece);
    position += data.length;
    if (position >= end) return;
  }
}

/** A real file wins over a view of its name. */
export async function* readFileOrView(
  planes: { data: Link; command: Link },
  workspace: string,
  path: string,
  options: ReadOptions,
): AsyncGenerator<Buffer, void> {
  try {
    yield* read(planes.data, workspace, path, options);
  } catch (error) {
    const isAbsent = error instanceof MirageError && error.code === "ENOENT";
    if (!isAbsent || !/@[^/]*$/.test(path)) throw error;
    yield* readView(planes.command, workspace, path, options);
  }
}

/** Gives the stored file's new version. */
export async function writeView(
  link: Link,
  workspace: string,
  path: string,
  content: Input,
  { expectedVersion, signal }: WriteViewOptions,
): Promise<string | undefined> {
  async function* messages() {
    yield { workspace, path, madeFrom: expectedVersion };
    for await (const data of chunks(content)) yield { data };
    yield { finish: true };
  }
  await link.ready({ signal });
  const exchange = link.open(RenderService.method.writeView, { signal, path });
  void pump(exchange, messages());
  return (await only(exchange.replies)).version;
}
