/**
 * Which replica a workspace prefers, by rendezvous hashing.
 *
 * It hashes the same bytes as client/sdk/src/balance/pool.rs does on a 64-bit, little-endian machine.
 * So a workspace's files and its scripts meet at one data plane, and use one cache.
 */

import { randomBytes } from "node:crypto";
import { isIPv4, isIPv6 } from "node:net";

import { sipHash } from "./siphash.js";

/** What orders the replicas for a call. */
export type Key = Buffer;

/** Rust ends a string with this when it hashes it. */
const END_OF_STRING = Buffer.from([0xff]);

function word(value: bigint): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(value);
  return bytes;
}

export function keyOf(workspace: string): Key {
  return word(sipHash(Buffer.concat([Buffer.from(workspace), END_OF_STRING])));
}

export function randomKey(): Key {
  return randomBytes(8);
}

function ipv6Bytes(address: string): Buffer {
  // A URL writes it with hexadecimal groups only. It takes no zone.
  const canonical = new URL(`http://[${address.replace(/%.*/, "")}]`).hostname.slice(1, -1);
  const [head = [], tail = []] = canonical.split("::").map((half) => half.split(":"));
  const skipped = Array<string>(8 - head.length - tail.length).fill("");
  const groups = [...head, ...skipped, ...tail];
  return Buffer.from(groups.map((group) => group.padStart(4, "0")).join(""), "hex");
}

/** The bytes of Rust's `Address::Tcp`. What is no IP address is hashed as text. */
export function identityOf(host: string, port: number): Buffer {
  const tcp = word(0n);
  const portBytes = Buffer.alloc(2);
  portBytes.writeUInt16LE(port);
  if (isIPv4(host)) {
    const octets = Buffer.from(host.split(".").map(Number));
    return Buffer.concat([tcp, word(0n), octets, portBytes]);
  }
  if (isIPv6(host)) {
    const flowAndScope = word(0n);
    return Buffer.concat([tcp, word(1n), ipv6Bytes(host), portBytes, flowAndScope]);
  }
  return Buffer.concat([Buffer.from(host), portBytes]);
}

/** The lowest goes first. The order of two replicas does not depend on the others. */
export function rank(key: Key, identity: Buffer): bigint {
  return sipHash(Buffer.concat([key, identity]));
}
