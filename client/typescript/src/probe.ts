/** Trying a source out before it is mounted. */

import * as v1 from "./gen/mirage/v1/workspaces_pb.js";
import type { CallOptions, Link } from "./link.js";
import { describe, type Mount } from "./mounts.js";
import { toWord, type Word } from "./words.js";

/** How one check of a source came out. */
export interface Finding {
  /** Such as `reach`, `credentials` or `write`. */
  check: string;
  verdict: Word<typeof v1.Verdict>;
  detail: string;
  /** What to do about it, if anything. */
  advice: string;
}

export async function probe(
  client: { data: Link; isPerUser: boolean },
  given: string | Mount,
  options: CallOptions & { tenant?: string },
): Promise<Finding[]> {
  const request = { mount: await describe(given, client.isPerUser), tenant: options.tenant };
  const reply = await client.data.call(v1.WorkspaceService.method.probeMount, request, options);
  return reply.findings.map(({ check, verdict, detail, advice }) => ({
    check,
    verdict: toWord(v1.VerdictSchema, verdict) as Finding["verdict"],
    detail,
    advice,
  }));
}
