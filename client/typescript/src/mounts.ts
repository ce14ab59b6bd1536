/** From a description of mounts to the workspace to ask for. */

import { realpath } from "node:fs/promises";
import { homedir } from "node:os";
import { resolve } from "node:path";

import type { MessageInitShape } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";

import { MirageError } from "./errors.js";
import * as v1 from "./gen/mirage/v1/workspaces_pb.js";
import { variable } from "./settings.js";
import { fromWord, toWord, type Word } from "./words.js";

export type Mode = Word<typeof v1.Mode>;
export type Consistency = Word<typeof v1.Consistency>;
export type SyncPolicy = Word<typeof v1.SyncPolicy>;

/** A source, and where it appears. `Mount` in workspaces.proto explains each field. */
export interface Mount {
  /** `memory`, a directory, or a URL such as `s3://bucket/prefix`. It may be left to `connection`. */
  source?: string;
  prefix: string;
  mode?: Mode;
  consistency?: Consistency;
  ttlMs?: number;
  connection?: string;
  previews?: boolean;
  encoding?: string;
  hide?: string[];
  readOnly?: string[];
  scratch?: string[];
  /** How to reach the source. Only the operator may say. */
  access?: MessageInitShape<typeof v1.AccessSchema>;
}

/** A workspace's mounts and settings. */
export interface WorkspaceInfo {
  id: string;
  name?: string;
  mounts: { source: string; prefix: string; mode: Mode; consistency: Consistency }[];
  syncPolicy: SyncPolicy;
  allowedHosts: string[];
  stagedBytes: number;
  /** The id of the workspace that it was forked from, while that exists. */
  parent?: string;
}

const MOUNT = /^(?<source>.+?)(?:@(?<mode>[a-z]*))?(?:#(?<consistency>[a-z]*))?$/is;
/** In the URLs of other sources, `@` may also bring in a host or a branch. */
const OTHER_MOUNT = /^(?<source>.+?)(?:@(?<mode>read|write|exec))?(?:#(?<consistency>[a-z]*))?$/is;
const OTHER_SCHEME = /^(?!(?:s3|r2|https?):)[^/]*:\/\//;

/** The words for each mode, here and in the volumes of Docker and the options of `mount`. */
const MODE_WORDS = new Map([
  ["read", "read"],
  ["ro", "read"],
  ["readonly", "read"],
  ["write", "write"],
  ["rw", "write"],
  ["exec", "exec"],
]);
const CONSISTENCIES = ["lazy", "ttl", "cached", "always"];

/** A mount as an error may quote it: without what may be a password. */
function masked(text: string): string {
  return text.replace(/:\/\/.*:.*@/s, "://***@");
}

/** Refuses options after the prefix, as in `./d:/x:rw`, which would become part of its name. */
function checkPrefix(before: Record<string, string | undefined>, prefix: string): void {
  const found = /[:@#][^/]*\/*$/.exec(prefix);
  if (!found) return;
  const [options] = found;
  const words = options.toLowerCase().split(/[:@#,/]/);
  let mode = words.map((word) => MODE_WORDS.get(word)).find(Boolean);
  let consistency = words.find((word) => CONSISTENCIES.includes(word));
  if (!mode && !consistency && !options.startsWith(":")) return;
  // The source may have options too. Those after the prefix take their place.
  mode ??= MODE_WORDS.get(before.mode ?? "");
  consistency ??= CONSISTENCIES.find((word) => word === before.consistency);
  let spelling = masked(before.source ?? "");
  if (mode) spelling += `@${mode}`;
  if (consistency) spelling += `#${consistency}`;
  spelling += `:${prefix.slice(0, found.index)}`;
  const mistake = `${JSON.stringify(options)} follows the prefix`;
  const advice = `a mode or a consistency goes before it: write ${JSON.stringify(spelling)}`;
  throw new MirageError("EINVAL", `invalid mount: ${mistake}, but ${advice}`);
}

/** Reads `SOURCE[@MODE][#CONSISTENCY]:/PREFIX`, as the command line does. */
export function parse(text: string): Mount {
  const colon = text.lastIndexOf(":/");
  const pattern = OTHER_SCHEME.test(text) ? OTHER_MOUNT : MOUNT;
  const parts = pattern.exec(text.slice(0, Math.max(colon, 0)))?.groups;
  if (!parts?.source || text.startsWith("://", colon)) {
    const expected = "expected SOURCE[@MODE][#CONSISTENCY]:/PREFIX";
    throw new MirageError("EINVAL", `invalid mount ${JSON.stringify(masked(text))}: ${expected}`);
  }
  checkPrefix(parts, text.slice(colon + 1));
  const connection = /^connection:(.*)/s.exec(parts.source)?.[1];
  const source = connection === undefined ? parts.source : undefined;
  return { ...parts, source, connection, prefix: text.slice(colon + 1) };
}

/** A source as the data plane takes it: a directory is `local:` and its absolute path. */
async function locate(source: string): Promise<string> {
  if (["", "memory"].includes(source) || source.includes("://")) return source;
  const given = source === "local" ? "." : source.replace(/^local:/, "");
  const directory = given.replace(/^~(?=\/)/, homedir);
  return `local:${await realpath(directory).catch(() => resolve(directory))}`;
}

/** If the server `isOurs`, a bucket is reached as this process would, whoever started the server. */
export async function describe(
  given: string | Mount,
  isOurs: boolean,
): Promise<MessageInitShape<typeof v1.MountSchema>> {
  const mount = typeof given === "string" ? parse(given) : given;
  const { source = "", prefix, mode, ttlMs, connection, previews, hide, readOnly } = mount;
  const access: Mount["access"] = { ...mount.access };
  if (isOurs && source.startsWith("s3://") && !connection && !access.profile) {
    access.endpoint ??= variable("AWS_ENDPOINT_URL_S3") ?? variable("AWS_ENDPOINT_URL");
    access.region ??= variable("AWS_REGION") ?? variable("AWS_DEFAULT_REGION");
    access.profile = variable("AWS_ACCESS_KEY_ID") ? undefined : variable("AWS_PROFILE");
  }
  const consistency = mount.consistency ?? (ttlMs === undefined ? undefined : "ttl");
  return {
    source: await locate(source),
    mode: fromWord(v1.ModeSchema, mode),
    consistency: fromWord(v1.ConsistencySchema, consistency),
    ttl: ttlMs === undefined ? undefined : durationFromMs(ttlMs),
    prefix,
    connection,
    access,
    previews,
    encoding: mount.encoding,
    hide,
    readOnly,
    scratch: mount.scratch,
  };
}

export function toInfo(workspace: v1.Workspace): WorkspaceInfo {
  return {
    id: workspace.id,
    name: workspace.name || undefined,
    mounts: workspace.mounts.map(({ source, prefix, mode, consistency }) => ({
      source,
      prefix,
      mode: toWord(v1.ModeSchema, mode) as Mode,
      consistency: toWord(v1.ConsistencySchema, consistency) as Consistency,
    })),
    syncPolicy: toWord(v1.SyncPolicySchema, workspace.syncPolicy) as SyncPolicy,
    allowedHosts: workspace.allowedHosts,
    stagedBytes: Number(workspace.stagedBytes),
    parent: workspace.parent || undefined,
  };
}
