/** Reading many whole files in one call. */

import { MirageError, sent } from "./errors.js";
import { FileService } from "./gen/mirage/v1/files_pb.js";
import type { CallOptions, Link } from "./link.js";

/** A file's stored bytes, or why they cannot be read. */
export type FileContent =
  | { path: string; content: Buffer; error?: undefined }
  | { path: string; content?: undefined; error: MirageError };

export async function* readMany(
  link: Link,
  workspace: string,
  paths: string[],
  options?: CallOptions,
): AsyncGenerator<FileContent, void> {
  const request = { workspace, files: paths.map((path) => ({ path })) };
  let index = 0;
  let pieces: Uint8Array[] = [];
  for await (const { parts } of link.stream(FileService.method.readMany, request, options)) {
    for (const { data, failure, last } of parts) {
      pieces.push(data);
      if (!last) continue;
      const path = sent(paths[index++]);
      if (failure) yield { path, error: new MirageError(failure.errno, failure.message, path) };
      else yield { path, content: Buffer.concat(pieces) };
      pieces = [];
    }
  }
}
