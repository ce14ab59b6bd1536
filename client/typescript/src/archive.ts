/** A workspace's mounts and staged changes as a tar archive, and a workspace made from one. */

import { chunks, type Input, toBuffer } from "./bytes.js";
import { HistoryService, type ImportResponse } from "./gen/mirage/v1/history_pb.js";
import { type CallOptions, type Link, only, pump } from "./link.js";

export interface ImportOptions extends CallOptions {
  /** A name to use in place of its id. */
  name?: string;
  /** Whose it is, for the operator to say. */
  tenant?: string;
}

export async function* exportArchive(
  link: Link,
  workspace: string,
  options?: CallOptions,
): AsyncGenerator<Buffer, void> {
  for await (const { data } of link.stream(HistoryService.method.export, { workspace }, options)) {
    yield toBuffer(data);
  }
}

export async function importArchive(
  link: Link,
  archive: Input,
  { name, tenant, signal }: ImportOptions,
): Promise<ImportResponse> {
  async function* messages() {
    yield { name, tenant };
    for await (const data of chunks(archive)) yield { data };
  }
  await link.ready({ signal });
  const exchange = link.open(HistoryService.method.import, { signal });
  void pump(exchange, messages());
  return only(exchange.replies);
}
