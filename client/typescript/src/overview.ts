/** What goes on in all the workspaces now. */

import { sent } from "./errors.js";
import { type CacheOverview, JournalService } from "./gen/mirage/v1/journal_pb.js";
import { type JournalEntry, toEntry } from "./journal.js";
import { type CallOptions, type Link, pages } from "./link.js";
import { toInfo, type WorkspaceInfo } from "./mounts.js";

export interface WorkspaceOverview extends WorkspaceInfo {
  /** How many changes a sync would publish. Absent if its sources cannot be opened. */
  unsynced?: number;
  /** Its running scripts, with the start of each. */
  running: JournalEntry[];
}

/** The cache of the replica that answered, in bytes and in blocks. */
export interface Cache {
  memoryUsed: number;
  memoryLimit: number;
  diskUsed: number;
  diskLimit: number;
  hits: number;
  misses: number;
}

export interface Overview {
  workspaces: WorkspaceOverview[];
  /** Only for the operator. */
  cache?: Cache;
}

function toCache(cache: CacheOverview): Cache {
  return {
    memoryUsed: Number(cache.memoryUsed),
    memoryLimit: Number(cache.memoryLimit),
    diskUsed: Number(cache.diskUsed),
    diskLimit: Number(cache.diskLimit),
    hits: Number(cache.hits),
    misses: Number(cache.misses),
  };
}

export async function overview(
  link: Link,
  options: CallOptions & { tenant?: string },
): Promise<Overview> {
  const page = (pageToken: string) =>
    link.call(JournalService.method.getOverview, { pageToken, tenant: options.tenant }, options);
  const all: Overview = { workspaces: [] };
  for await (const { workspaces, cache } of pages(page)) {
    if (cache) all.cache = toCache(cache);
    for (const { workspace, unsynced, running } of workspaces) {
      all.workspaces.push({
        ...toInfo(sent(workspace)),
        unsynced: unsynced === undefined ? undefined : Number(unsynced),
        running: running.map(toEntry),
      });
    }
  }
  return all;
}
