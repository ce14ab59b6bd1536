/**
 * Which replica a workspace prefers, by rendezvous hashing. The other SDKs hash the same text, so that a
 * workspace is cached on one replica.
 */

import { createHash, randomUUID } from "node:crypto";
import { isIPv6 } from "node:net";

/** What orders the replicas for a call: a workspace, or a random text. */
export type Key = string;

export function randomKey(): Key {
  return randomUUID();
}

export function identityOf(host: string, port: number): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${String(port)}`;
}

/** The lowest goes first. The order of two replicas does not depend on the others. */
export function rank(key: Key, identity: string): bigint {
  return createHash("sha256").update(`${key} ${identity}`).digest().readBigUInt64BE();
}
