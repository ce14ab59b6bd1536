/** What syncs have published, taking it back, and who wrote which line. */

import { timestampDate } from "@bufbuild/protobuf/wkt";

import { type Author, toAuthor } from "./authors.js";
import { type Change, isEmpty, type Scope } from "./changes.js";
import { MirageError, sent } from "./errors.js";
import * as v1 from "./gen/mirage/v1/changes_pb.js";
import { type CallOptions, type Link, pages } from "./link.js";
import { toWord } from "./words.js";

/** What one sync has published. */
export interface Publication {
  number: number;
  /** The workspace's id. */
  workspace: string;
  message: string;
  approver: Author;
  authors: Author[];
  files: number;
  /** How many of its files cannot be reverted. */
  irreversible: number;
  expires: Date;
}

/** A path of a publication. */
export interface PublishedFile {
  path: string;
  change: Change["change"];
  movedFrom?: string;
  /** Why it cannot be reverted, if so. */
  irreversible?: string;
}

export interface LogOptions extends CallOptions {
  /** The most to give. The default is 100. */
  limit?: number;
}

export interface Numbered extends CallOptions {
  /** The publication's number. The default is the latest. */
  number?: number;
}

/** What a revert has staged. */
export interface Reverted {
  /** The id of the workspace that has it: a new one, if the publication's has been deleted. */
  workspace: string;
  number: number;
  count: number;
  /** The first 1,000 of the paths that have changed since the publication. */
  conflicts: string[];
}

/** Lines in a row that have one author. */
export interface BlamedLines {
  text: string;
  /** Unset if they were written outside Mirage, or it is no longer known by whom. */
  author?: Author;
}

function toPublication(publication: v1.Publication): Publication {
  return {
    number: Number(publication.number),
    workspace: publication.workspace,
    message: publication.message,
    approver: toAuthor(sent(publication.approver)),
    authors: publication.authors.map(toAuthor),
    files: Number(publication.files),
    irreversible: Number(publication.irreversible),
    expires: timestampDate(sent(publication.expireTime)),
  };
}

export async function list(
  link: Link,
  workspace: string,
  options: LogOptions,
): Promise<Publication[]> {
  const { limit = 100 } = options;
  const page = (pageToken: string) =>
    link.call(v1.ChangeService.method.listPublications, { workspace, pageToken }, options);
  const all = [];
  for await (const { publications } of pages(page)) {
    all.push(...publications.map(toPublication));
    if (all.length >= limit) break;
  }
  return all.slice(0, limit);
}

export async function files(
  link: Link,
  workspace: string,
  options: Numbered,
): Promise<PublishedFile[]> {
  const request = { workspace, number: BigInt(options.number ?? 0) };
  const page = (pageToken: string) =>
    link.call(v1.ChangeService.method.listPublishedFiles, { ...request, pageToken }, options);
  const all = [];
  for await (const reply of pages(page)) all.push(...reply.files);
  return all.map(({ path, change, movedFrom, irreversible }) => ({
    path,
    change: toWord(v1.ChangeKindSchema, change) as Change["change"],
    movedFrom,
    irreversible,
  }));
}

export async function revert(
  link: Link,
  workspace: string,
  options: Numbered & Scope,
): Promise<Reverted> {
  if (isEmpty(options)) throw new MirageError("EINVAL", "the list of paths to revert is empty");
  const request = { workspace, number: BigInt(options.number ?? 0), paths: options.paths };
  const reply = await link.call(v1.ChangeService.method.revert, request, options);
  return {
    workspace: reply.workspace,
    number: Number(reply.number),
    count: Number(reply.count),
    conflicts: reply.conflicts,
  };
}

export async function blame(
  link: Link,
  workspace: string,
  path: string,
  options: CallOptions,
): Promise<BlamedLines[]> {
  const runs: { parts: Uint8Array[]; author: v1.BlameResponse["author"] }[] = [];
  const context = { ...options, path };
  const replies = link.stream(v1.ChangeService.method.blame, { workspace, path }, context);
  for await (const { text, author } of replies) {
    const last = runs.at(-1);
    if (last && last.author?.id === author?.id) last.parts.push(text);
    else runs.push({ parts: [text], author });
  }
  return runs.map(({ parts, author }) => ({
    text: Buffer.concat(parts).toString(),
    author: author && toAuthor(author),
  }));
}
