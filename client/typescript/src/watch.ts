/** Following the changes to files. */

import { ChangeService } from "./gen/mirage/v1/changes_pb.js";
import type { CallOptions, Link } from "./link.js";
import { Attempts } from "./retry.js";

export interface WatchOptions extends CallOptions {
  /** Go on after the item that had this cursor. The default is to start now. */
  cursor?: string;
}

/** A path that has changed. */
export interface WatchEvent {
  path: string;
  deleted: boolean;
  /** Whether the change is in the source, and not staged. */
  inSource: boolean;
}

/** What has changed since a watch last told. */
export interface Watched {
  events: WatchEvent[];
  cursor: string;
  /** Some changes may have been forgotten, so look at the files again. */
  missed: boolean;
}

export async function* watch(
  link: Link,
  workspace: string,
  path: string,
  { cursor, signal }: WatchOptions,
): AsyncGenerator<Watched, void> {
  let attempts = new Attempts(signal);
  for (;;) {
    try {
      const request = { workspace, path, cursor };
      const replies = link.stream(ChangeService.method.watch, request, { signal, path });
      for await (const reply of replies) {
        attempts = new Attempts(signal);
        cursor = reply.cursor;
        const events = reply.events.map(({ path, deleted, inSource }) => ({
          path,
          deleted,
          inSource,
        }));
        yield { events, cursor, missed: reply.missed };
      }
    } catch (error) {
      await attempts.after(error, true);
    }
  }
}
