/** Who did what, and what it cost. */

import { durationMs, timestampDate, timestampFromDate } from "@bufbuild/protobuf/wkt";

import { sent } from "./errors.js";
import * as v1 from "./gen/mirage/v1/journal_pb.js";
import { type CallOptions, type Link, pages } from "./link.js";
import { toWord, type Word } from "./words.js";

const { method } = v1.JournalService;

/** What a call has asked of the sources and of the cache. */
export interface Usage {
  /** By kind, such as `s3.GetObject`. */
  requests: Record<string, number>;
  bytesRead: number;
  bytesWritten: number;
  cacheHits: number;
  cacheMisses: number;
}

/** One script, or one other call. `JournalEntry` in journal.proto explains each field. */
export interface JournalEntry {
  id: bigint;
  started: Date;
  durationMs: number;
  workspace: string;
  tenant: string;
  agent: string;
  tokenId: string;
  label: string;
  action: string;
  state: Word<typeof v1.EntryState>;
  error: string;
  session: string;
  script: string;
  scriptSize: number;
  operations: Record<string, number>;
  exitCode?: number;
  outputSize: number;
  paths: string[];
  pathCount: number;
  published: number;
  conflicts: number;
  usage: Usage;
  omitted: number;
  traceId: string;
}

/** Which entries are wanted. All that is set must hold. */
export interface JournalOptions extends CallOptions {
  /** The agent or the label. */
  agent?: string;
  /** Something was changed at or below it. */
  path?: string;
  /** The call was still going on then, or came later. */
  since?: Date;
}

function toCounts(counts: Record<string, bigint> = {}): Record<string, number> {
  return Object.fromEntries(Object.entries(counts).map(([name, count]) => [name, Number(count)]));
}

function toUsage(usage: v1.Usage | undefined): Usage {
  return {
    requests: toCounts(usage?.requests),
    bytesRead: Number(usage?.bytesRead ?? 0),
    bytesWritten: Number(usage?.bytesWritten ?? 0),
    cacheHits: Number(usage?.cacheHits ?? 0),
    cacheMisses: Number(usage?.cacheMisses ?? 0),
  };
}

export function toEntry(entry: v1.JournalEntry): JournalEntry {
  return {
    id: entry.id,
    started: timestampDate(sent(entry.startTime)),
    durationMs: entry.duration ? durationMs(entry.duration) : 0,
    workspace: entry.workspace,
    tenant: entry.tenant,
    agent: entry.agent,
    tokenId: entry.tokenId,
    label: entry.label,
    action: entry.action,
    state: toWord(v1.EntryStateSchema, entry.state) as JournalEntry["state"],
    error: entry.error,
    session: entry.session,
    script: entry.script,
    scriptSize: Number(entry.scriptSize),
    operations: toCounts(entry.operations),
    exitCode: entry.exitCode,
    outputSize: Number(entry.outputSize),
    paths: entry.paths,
    pathCount: Number(entry.pathCount),
    published: Number(entry.published),
    conflicts: Number(entry.conflicts),
    usage: toUsage(entry.usage),
    omitted: Number(entry.omitted),
    traceId: entry.traceId,
  };
}

/** Use `Workspace.journal` or `Mirage.journal`. */
export class Journal {
  readonly #link: Link;
  readonly #workspace: string;

  constructor(link: Link, workspace: string) {
    this.#link = link;
    this.#workspace = workspace;
  }

  #filter({ agent, path, since }: JournalOptions) {
    return {
      workspace: this.#workspace,
      agent,
      path,
      sinceTime: since && timestampFromDate(since),
    };
  }

  /** The entries so far, oldest first. A script's entry moves to the end when the script ends. */
  async list(options: JournalOptions = {}): Promise<JournalEntry[]> {
    const filter = this.#filter(options);
    const { signal } = options;
    const page = (pageToken: string) =>
      this.#link.call(method.listJournal, { filter, pageToken }, { signal });
    const all = [];
    for await (const { entries } of pages(page)) all.push(...entries.map(toEntry));
    return all;
  }

  /** The same, and then each new entry. A script that is seen running comes again when it ends. */
  async *follow(options: JournalOptions = {}): AsyncGenerator<JournalEntry, void> {
    const request = { filter: this.#filter(options) };
    const replies = this.#link.stream(method.followJournal, request, { signal: options.signal });
    for await (const { entries } of replies) yield* entries.map(toEntry);
  }

  /** Stops the running script that has this entry, within about a second. */
  async cancel(id: bigint, options?: CallOptions): Promise<void> {
    await this.#link.call(method.cancelExec, { workspace: this.#workspace, id }, options);
  }
}
