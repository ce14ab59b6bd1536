/** All that can be done in one workspace. */

import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";

import { apply, type ApplyOptions, type Operation, type Skipped } from "./apply.js";
import { exportArchive } from "./archive.js";
import { type Data, deferErrors, type Input } from "./bytes.js";
import * as changes from "./changes.js";
import { type Command, listCommands } from "./commands.js";
import { compare, type CompareOptions, type ContentDiff } from "./compare.js";
import { MirageError, sent } from "./errors.js";
import * as scripts from "./exec.js";
import { Extensions } from "./extensions.js";
import * as files from "./files.js";
import { ChangeService } from "./gen/mirage/v1/changes_pb.js";
import { ExtensionService } from "./gen/mirage/v1/extensions_pb.js";
import { FileService } from "./gen/mirage/v1/files_pb.js";
import { HistoryService } from "./gen/mirage/v1/history_pb.js";
import { ToolService } from "./gen/mirage/v1/tools_pb.js";
import { SyncPolicySchema, WorkspaceService } from "./gen/mirage/v1/workspaces_pb.js";
import { Journal } from "./journal.js";
import { type CallOptions, type Link, pages } from "./link.js";
import { Toolbox, type ToolOptions } from "./toolbox.js";
import { merge, type MergeOptions } from "./merge.js";
import { describe, type Mount, type SyncPolicy, toInfo, type WorkspaceInfo } from "./mounts.js";
import * as publications from "./publications.js";
import { type FileContent, readMany } from "./read-many.js";
import * as services from "./services.js";
import { Sessions } from "./sessions.js";
import { runCheck, sync, type SyncOptions, type SyncReport } from "./sync.js";
import { readFileOrView, writeView, type WriteViewOptions } from "./views.js";
import { watch, type Watched, type WatchOptions } from "./watch.js";
import { fromWord } from "./words.js";

interface Planes {
  data: Link;
  command: Link;
  isPerUser: boolean;
}

/** A set of mounts, and the changes staged on them. Paths in it are absolute. */
export class Workspace implements AsyncDisposable {
  readonly #data: Link;
  readonly #command: Link;
  readonly #planes: Planes;
  #isOwned: boolean;

  /** Use `Mirage.mount` or `Mirage.workspace`. */
  constructor(
    { data, command, isPerUser }: Planes,
    /** Its id, or the name that it was opened by. */
    readonly id: string,
    isOwned: boolean,
  ) {
    this.#data = data.withAffinity(id);
    this.#command = command;
    this.#planes = { data: this.#data, command, isPerUser };
    this.#isOwned = isOwned;
  }

  /** Runs a script. One that fails is no error: see `exitCode`. */
  exec(script: Data, options: scripts.ExecOptions = {}): Promise<scripts.ExecResult> {
    return scripts.exec(this.#command, this.id, script, options);
  }

  /** Runs a script as its events are read, with all of its output. Leaving the loop stops it. */
  stream(
    script: Data,
    options: scripts.StreamOptions = {},
  ): AsyncGenerator<scripts.ExecEvent, void> {
    deferErrors(options.stdin);
    return scripts.stream(this.#command, this.id, script, options);
  }

  /** The commands that its scripts can run. */
  commands(options?: CallOptions): Promise<Command[]> {
    return listCommands(this.#command, this.id, options);
  }

  get sessions(): Sessions {
    return new Sessions(this.#data, this.id);
  }

  get extensions(): Extensions {
    return new Extensions(this.#data, this.id);
  }

  /** What was done in it. It can be read after the workspace is deleted. */
  get journal(): Journal {
    return new Journal(this.#data, this.id);
  }

  #read(path: string, options: files.ReadOptions): AsyncGenerator<Buffer, void> {
    return readFileOrView(this.#planes, this.id, path, options);
  }

  /** A file's stored bytes, or a view such as `/s3/t.parquet@csv`. */
  async readFile(path: string, options: files.ReadOptions = {}): Promise<Buffer> {
    const pieces = [];
    for await (const piece of this.#read(path, options)) pieces.push(piece);
    return Buffer.concat(pieces);
  }

  /** One version of a file, fetched only as fast as it is read. */
  createReadStream(path: string, options: files.ReadOptions = {}): Readable {
    return Readable.from(this.#read(path, options), { objectMode: false });
  }

  /** Writes all or nothing. A stream is read only as fast as the server takes it. */
  writeFile(path: string, content: Input, options: files.WriteOptions = {}): Promise<files.Stat> {
    deferErrors(content);
    return files.write(this.#data, this.id, path, content, options);
  }

  /** Up to 10,000 whole files, in this order. Each has its own failure. */
  readMany(paths: string[], options?: CallOptions): AsyncGenerator<FileContent, void> {
    return readMany(this.#data, this.id, paths, options);
  }

  /** Replaces a custom view that is `writable`, and gives the stored file's new version. */
  writeView(
    path: string,
    content: Input,
    options: WriteViewOptions = {},
  ): Promise<string | undefined> {
    deferErrors(content);
    return writeView(this.#command, this.id, path, content, options);
  }

  /** Gives a file a second name. A sync publishes each name as a copy. */
  async link(fromPath: string, toPath: string, options?: CallOptions): Promise<void> {
    const request = { workspace: this.id, fromPath, toPath };
    await this.#data.call(FileService.method.link, request, { ...options, path: fromPath });
  }

  /** Makes every change so far survive a loss of power too. */
  async flush(options?: CallOptions): Promise<void> {
    await this.#data.call(FileService.method.flush, { workspace: this.id }, options);
  }

  /** A URL that reads or writes one object of S3 or R2 with no other credentials. */
  presign(path: string, options: files.PresignOptions = {}): Promise<string> {
    return files.presign(this.#data, this.id, path, options);
  }

  async stat(
    path: string,
    options: CallOptions & { noFollow?: boolean } = {},
  ): Promise<files.Stat> {
    const request = { workspace: this.id, path, noFollow: options.noFollow };
    const reply = await this.#data.call(FileService.method.stat, request, { ...options, path });
    return files.toStat(reply.stat);
  }

  /** What is in a directory. */
  async list(path: string, options?: CallOptions): Promise<files.Entry[]> {
    const all = [];
    for await (const entry of this.walk(path, { ...options, maxDepth: 1 })) all.push(entry);
    return all;
  }

  /** What is below a directory, with paths that are relative to it. */
  walk(path: string, options: files.WalkOptions = {}): AsyncGenerator<files.Entry, void> {
    return files.walk(this.#data, this.id, path, options);
  }

  async mkdir(path: string, options: CallOptions & { recursive?: boolean } = {}): Promise<void> {
    const request = { workspace: this.id, path, parents: options.recursive };
    await this.#data.call(FileService.method.mkdir, request, { ...options, path });
  }

  /** Removes a file, a link or a directory. */
  async rm(path: string, options: CallOptions & { recursive?: boolean } = {}): Promise<void> {
    const request = { workspace: this.id, path, recursive: options.recursive };
    await this.#data.call(FileService.method.delete, request, { ...options, path });
  }

  async rename(fromPath: string, toPath: string, options?: CallOptions): Promise<void> {
    const request = { workspace: this.id, fromPath, toPath };
    await this.#data.call(FileService.method.rename, request, { ...options, path: fromPath });
  }

  /** A file's attributes in an object store, such as `content-type` and `tag.team`. */
  async metadata(path: string, options?: CallOptions): Promise<Record<string, string>> {
    const request = { workspace: this.id, path };
    const call = { ...options, path };
    return (await this.#data.call(FileService.method.getMetadata, request, call)).metadata;
  }

  /** Stages new values for some of those attributes. `null` removes one. */
  async setMetadata(
    path: string,
    changes: Record<string, string | null>,
    options?: CallOptions,
  ): Promise<void> {
    const set: Record<string, string> = {};
    const remove: string[] = [];
    for (const [name, value] of Object.entries(changes)) {
      if (value === null) remove.push(name);
      else set[name] = value;
    }
    const request = { workspace: this.id, path, set, remove };
    await this.#data.call(FileService.method.setMetadata, request, { ...options, path });
  }

  /** The bytes stay inside the data plane. */
  async copyFile(fromPath: string, toPath: string, options?: CallOptions): Promise<void> {
    const request = { workspace: this.id, fromPath, toPath };
    await this.#data.call(FileService.method.copy, request, { ...options, path: fromPath });
  }

  /**
   * Makes up to 10,000 changes, of 64 MiB in all, in one commit and as one step of `undo`. If one
   * fails, this throws and none is made. With `keepGoing` it gives those that it has skipped.
   */
  apply(operations: Iterable<Operation>, options: ApplyOptions = {}): Promise<Skipped[]> {
    return apply(this.#data, this.id, operations, options);
  }

  /** The changes that a sync would publish. */
  status(scope: changes.Scope = {}): Promise<changes.Change[]> {
    return changes.status(this.#data, this.id, scope);
  }

  /** The same with their authors, and the ids that a sync can be held to. */
  review(scope: changes.Scope = {}): Promise<changes.Review> {
    return changes.review(this.#data, this.id, scope);
  }

  /** A unified diff from the sources to the staged files. */
  async diff(options?: changes.DiffOptions): Promise<string> {
    return (await buffer(this.createDiffStream(options))).toString();
  }

  /** The same as exact bytes, which `git apply` reads. */
  createDiffStream(options: changes.DiffOptions = {}): Readable {
    return Readable.from(changes.diff(this.#data, this.id, options), { objectMode: false });
  }

  /** The same by file. Each can be given to a sync as an approval. */
  fileDiffs(options: changes.DiffOptions = {}): Promise<changes.FileDiff[]> {
    return changes.fileDiffs(this.#data, this.id, options);
  }

  /** How a table's rows or a document's text differ from the source, or from another workspace. */
  compare(path: string, options: CompareOptions = {}): Promise<ContentDiff> {
    return compare(this.#command, this.id, path, options);
  }

  /**
   * Publishes changes. If a path is left staged, the others are still published, and this throws a
   * `SyncError`, or a `ConflictError` if conflicts are the only cause. Both have the report.
   * The workspace's checks run first, and one that fails throws a `CheckError`.
   */
  sync(options: SyncOptions = {}): Promise<SyncReport> {
    return sync(this.#planes, this.id, options);
  }

  /** What its syncs have published, from the latest back. It may have been deleted. */
  publications(options: publications.LogOptions = {}): Promise<publications.Publication[]> {
    return publications.list(this.#data, this.id, options);
  }

  /** The paths of a publication. */
  publishedFiles(options: publications.Numbered = {}): Promise<publications.PublishedFile[]> {
    return publications.files(this.#data, this.id, options);
  }

  /** Stages the inverse of a publication. A sync publishes that. */
  revert(options: publications.Numbered & changes.Scope = {}): Promise<publications.Reverted> {
    return publications.revert(this.#data, this.id, options);
  }

  /** The lines of a text file, with who wrote them. */
  blame(path: string, options: CallOptions = {}): Promise<publications.BlamedLines[]> {
    return publications.blame(this.#data, this.id, path, options);
  }

  /**
   * The changes at or below a path, staged and in the sources. The first item comes as soon as the
   * watch stands. If its replica goes away, it goes on at another.
   */
  watch(path = "/", options: WatchOptions = {}): AsyncGenerator<Watched, void> {
    return watch(this.#data, this.id, path, options);
  }

  /** Adds a script that must pass before any sync. Only the operator may. */
  async addCheck(name: string, script: string, options?: CallOptions): Promise<void> {
    const request = { workspace: this.id, check: { name, script } };
    await this.#data.call(ExtensionService.method.addCheck, request, options);
  }

  async checks(options?: CallOptions): Promise<{ name: string; script: string }[]> {
    const request = { workspace: this.id };
    const reply = await this.#data.call(ExtensionService.method.listChecks, request, options);
    return reply.checks.map(({ name, script }) => ({ name, script }));
  }

  /** Runs a check on the changes, as a sync would. */
  runCheck(name: string, options: CallOptions = {}): Promise<scripts.ExecResult> {
    return runCheck(this.#command, this.id, { name }, options);
  }

  /** Removes a check. Only the operator may. */
  async removeCheck(name: string, options?: CallOptions): Promise<void> {
    const request = { workspace: this.id, name };
    await this.#data.call(ExtensionService.method.removeCheck, request, options);
  }

  /** Makes an MCP server a command of its scripts. Only the operator names a server. */
  async addService(service: services.Service, options?: CallOptions): Promise<void> {
    const message = services.toMessage(service, this.#planes.isPerUser);
    const request = { workspace: this.id, service: message };
    await this.#data.call(ToolService.method.addService, request, options);
  }

  services(options?: CallOptions): Promise<services.Service[]> {
    return services.list(this.#data, this.id, options);
  }

  /** Removes a service. Its staged calls stay, and cannot be sent. */
  async removeService(name: string, options?: CallOptions): Promise<void> {
    await this.#data.call(ToolService.method.removeService, { workspace: this.id, name }, options);
  }

  serviceTools(service: string, options?: CallOptions): Promise<services.Tool[]> {
    return services.tools(this.#data, { workspace: this.id, service }, options);
  }

  /** Makes a call to a service's tool, or stages it. */
  callTool(
    service: string,
    tool: string,
    input: Record<string, unknown> = {},
    options?: CallOptions,
  ): Promise<services.Called> {
    const request = { workspace: this.id, service, tool, arguments: JSON.stringify(input) };
    return services.call(this.#data, request, options);
  }

  /** Drops staged changes, and counts them. */
  async reset(scope: changes.Scope = {}): Promise<number> {
    if (changes.isEmpty(scope)) return 0;
    const request = { workspace: this.id, paths: scope.paths };
    return Number((await this.#data.call(ChangeService.method.reset, request, scope)).count);
  }

  /** Forgets what the workspace has seen of its sources. */
  async refresh(scope: changes.Scope = {}): Promise<void> {
    if (changes.isEmpty(scope)) return;
    const request = { workspace: this.id, paths: scope.paths };
    await this.#data.call(ChangeService.method.refresh, request, scope);
  }

  /** Makes a workspace that starts as a copy of this one. */
  async fork(options: CallOptions & { name?: string } = {}): Promise<Workspace> {
    const request = { workspace: this.id, name: options.name };
    const { workspace } = await this.#data.call(HistoryService.method.fork, request, options);
    return new Workspace(this.#planes, sent(workspace).id, true);
  }

  /**
   * Brings in the changes of forks, as one step of `undo`, and gives the first 1,000 of their paths. A
   * conflict throws a `MergeConflictError` and changes nothing, unless `resolution` settles it.
   */
  merge(
    forks: (string | Workspace)[],
    options: MergeOptions = {},
  ): Promise<{ paths: string[]; count: number }> {
    const ids = forks.map((fork) => (typeof fork === "string" ? fork : fork.id));
    return merge(this.#data, this.id, ids, options);
  }

  /** Names the present state. */
  async snapshot(name: string, options?: CallOptions): Promise<void> {
    await this.#data.call(
      HistoryService.method.createSnapshot,
      { workspace: this.id, name },
      options,
    );
  }

  /** The names of its snapshots. */
  async snapshots(options?: CallOptions): Promise<string[]> {
    const page = (pageToken: string) =>
      this.#data.call(
        HistoryService.method.listSnapshots,
        { workspace: this.id, pageToken },
        options,
      );
    const all = [];
    for await (const { snapshots } of pages(page)) all.push(...snapshots.map(({ name }) => name));
    return all;
  }

  /**
   * Stages again exactly what a snapshot had staged. It gives the first 1,000 of the paths that it
   * cannot bring back, since a sync has published them.
   */
  async restore(name: string, options?: CallOptions): Promise<{ paths: string[]; count: number }> {
    const request = { workspace: this.id, name };
    const reply = await this.#data.call(HistoryService.method.restore, request, options);
    return { paths: reply.publishedPaths, count: Number(reply.publishedCount) };
  }

  async deleteSnapshot(name: string, options?: CallOptions): Promise<void> {
    await this.#data.call(
      HistoryService.method.deleteSnapshot,
      { workspace: this.id, name },
      options,
    );
  }

  /** Reverts the caller's last change to files. It gives the first 1,000 of their paths. */
  async undo(options?: CallOptions): Promise<{ paths: string[]; count: number }> {
    const reply = await this.#data.call(
      HistoryService.method.undo,
      { workspace: this.id },
      options,
    );
    return { paths: reply.paths, count: Number(reply.count) };
  }

  /** Applies again what the caller's last `undo` reverted. */
  async redo(options?: CallOptions): Promise<{ paths: string[]; count: number }> {
    const request = { workspace: this.id };
    const reply = await this.#data.call(HistoryService.method.redo, request, options);
    return { paths: reply.paths, count: Number(reply.count) };
  }

  /** Adds a mount, under the rules of `Mirage.mount`. */
  async addMount(given: string | Mount, options?: CallOptions): Promise<void> {
    const mount = await describe(given, this.#planes.isPerUser);
    await this.#data.call(WorkspaceService.method.addMount, { workspace: this.id, mount }, options);
  }

  /** Removes a mount. With unsynced changes there, that is `EBUSY`. */
  async removeMount(prefix: string, options?: CallOptions): Promise<void> {
    const request = { workspace: this.id, prefix };
    await this.#data.call(WorkspaceService.method.removeMount, request, options);
  }

  async setSyncPolicy(policy: SyncPolicy, options?: CallOptions): Promise<void> {
    const request = { workspace: this.id, syncPolicy: fromWord(SyncPolicySchema, policy) };
    await this.#data.call(WorkspaceService.method.setSyncPolicy, request, options);
  }

  /** Its mounts and staged changes, without secrets, as a tar archive for `Mirage.import`. */
  export(options?: CallOptions): Readable {
    return Readable.from(exportArchive(this.#data, this.id, options), { objectMode: false });
  }

  async info(options?: CallOptions): Promise<WorkspaceInfo> {
    const request = { workspace: this.id };
    const reply = await this.#data.call(WorkspaceService.method.getWorkspace, request, options);
    return toInfo(sent(reply.workspace));
  }

  /** The tools of `mirage mcp`, for a framework that has no adapter here. */
  toolbox(options: ToolOptions = {}): Toolbox {
    return new Toolbox(this.#command, this.id, options);
  }

  /**
   * The same workspace, for calls that a model chose. They and their scripts can sync only with
   * `allowSync`. Even then they cannot publish over a conflict, or under the policy `manual`.
   */
  forModel(options: { allowSync?: boolean } = {}): Workspace {
    const [data, command] = [this.#data, this.#command];
    const mark = (link: Link) => link.withToolMark(options.allowSync === true);
    return new Workspace(
      { ...this.#planes, data: mark(data), command: mark(command) },
      this.id,
      false,
    );
  }

  /**
   * The same workspace, for one of several agents that have one credential. Its `undo` reverts only
   * its own calls and scripts.
   */
  forAgent(agentId: string): Workspace {
    const data = this.#data.withAgent(agentId);
    const command = this.#command.withAgent(agentId);
    return new Workspace({ ...this.#planes, data, command }, this.id, false);
  }

  /** Deletes it. With unsynced changes that is `EBUSY`, unless they are to be discarded. */
  async destroy(options: CallOptions & { discard?: boolean } = {}): Promise<void> {
    const request = { workspace: this.id, discard: options.discard };
    await this.#data.call(WorkspaceService.method.deleteWorkspace, request, options);
    this.#isOwned = false;
  }

  /** Deletes it if this object made it. If changes are unsynced it is kept, with a warning. */
  async close(): Promise<void> {
    if (!this.#isOwned) return;
    try {
      await this.destroy();
    } catch (error) {
      if (!(error instanceof MirageError && ["EBUSY", "ENOENT"].includes(error.code))) throw error;
      if (error.code === "ENOENT") return;
      const advice = `review them with \`mirage diff ${this.id}\``;
      process.emitWarning(`workspace ${this.id} is kept for its unsynced changes: ${advice}`);
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
