/**
 * The files of a workspace, for Mastra's file tools.
 *
 * Those tools edit a file by reading all of it as text and writing all of it back, at times under
 * another name. So a file is given as text only if that text holds every byte of it, and text
 * does not replace a file that has changed since it was read.
 */

import { isUtf8 } from "node:buffer";
import { posix } from "node:path";

import {
  type CopyOptions,
  type FileContent,
  type FileEntry,
  FileExistsError,
  type FileStat,
  IsDirectoryError,
  type ListOptions,
  MastraFilesystem,
  NotDirectoryError,
  type ProviderStatus,
  type ReadOptions,
  type RemoveOptions,
  StaleFileError,
  type WriteOptions,
} from "@mastra/core/workspace";

import type { Operation } from "../../apply.js";
import type { Stat } from "../../files.js";
import type { Workspace } from "../../workspace.js";
import { mediaTypeOfName } from "../media.js";
import { type AdapterOptions, ModelWorkspace } from "../model-workspace.js";
import { notText } from "../text.js";
import { withMastraErrors } from "./errors.js";

/** Mastra needs a time, and some sources have none. */
function modifiedAt(stat: Stat): Date {
  return stat.modified ?? new Date(0);
}

function typeOf(stat: Stat | undefined): "file" | "directory" {
  return stat?.kind === "directory" ? "directory" : "file";
}

function hasExtension(name: string, wanted: string | string[] | undefined): boolean {
  if (wanted === undefined) return true;
  const extension = posix.extname(name);
  return [wanted].flat().some((one) => extension === one || extension === `.${one}`);
}

/** Give it to Mastra's `Workspace` as `filesystem`. Its changes are staged. */
export class MirageFilesystem extends MastraFilesystem {
  readonly id: string;
  override readonly name = "MirageFilesystem";
  readonly provider = "mirage";
  status: ProviderStatus = "pending";
  readonly #model: ModelWorkspace;

  constructor(workspace: Workspace, options: AdapterOptions = {}) {
    super({ name: "MirageFilesystem" });
    this.id = `mirage-filesystem-${workspace.id}`;
    this.#model = new ModelWorkspace(workspace, options);
  }

  getInstructions(): string {
    const start = `Relative paths start at ${this.#model.cwd}.`;
    return `${start} Your changes to files are staged, and only the user can sync them.`;
  }

  readFile(path: string, { encoding }: ReadOptions = {}): Promise<string | Buffer> {
    const file = this.#model.absolute(path);
    return withMastraErrors(path, "file", async () => {
      // A view has no `stat`, and must not be read: an edit would save it as a new file.
      await this.#model.workspace.stat(file);
      const bytes = await this.#model.read(file);
      const wantsText = encoding === "utf-8" || encoding === "utf8";
      if (wantsText && (!isUtf8(bytes) || bytes.includes(0))) throw notText(file);
      this.#model.seen.noteWhole(file, bytes);
      return encoding === undefined ? bytes : bytes.toString(encoding);
    });
  }

  /** Bytes are stored as they are. Text keeps the encoding and line ends of the file it replaces. */
  writeFile(path: string, content: FileContent, options: WriteOptions = {}): Promise<void> {
    const { recursive = true, overwrite = true, expectedMtime } = options;
    const file = this.#model.absolute(path);
    return withMastraErrors(path, "directory", async () => {
      const stat = await this.#model.statIfPresent(file);
      if (stat === undefined) {
        // The write would make a missing directory.
        if (!recursive) await this.#model.workspace.stat(posix.dirname(file));
        await this.#model.write(file, content, { exclusive: !overwrite });
        return;
      }

      if (!overwrite) throw new FileExistsError(path);
      if (expectedMtime && expectedMtime.getTime() !== modifiedAt(stat).getTime()) {
        throw new StaleFileError(path, expectedMtime, modifiedAt(stat));
      }
      if (typeof content === "string") {
        await this.#model.replaceText(file, content, stat);
      } else {
        const expectedVersion = expectedMtime ? stat.version : undefined;
        await this.#model.write(file, content, { expectedVersion });
      }
    });
  }

  appendFile(path: string, content: FileContent): Promise<void> {
    const file = this.#model.absolute(path);
    return withMastraErrors(path, "file", () => this.#model.write(file, content, { append: true }));
  }

  deleteFile(path: string, options: RemoveOptions = {}): Promise<void> {
    return this.#remove(path, "file", { force: options.force });
  }

  rmdir(path: string, options: RemoveOptions = {}): Promise<void> {
    return this.#remove(path, "directory", options);
  }

  #remove(path: string, expected: "file" | "directory", options: RemoveOptions): Promise<void> {
    const target = this.#model.absolute(path);
    return withMastraErrors(path, expected, async () => {
      const stat = await this.#model.statIfPresent(target, { noFollow: true });
      if (stat === undefined && options.force) return;
      if (stat !== undefined && typeOf(stat) !== expected) {
        throw expected === "file" ? new IsDirectoryError(path) : new NotDirectoryError(path);
      }
      await this.#model.workspace.rm(target, { recursive: options.recursive });
      this.#model.seen.forget(target);
    });
  }

  /** A directory is copied in one commit, so it may have 10,000 entries. */
  copyFile(source: string, destination: string, options: CopyOptions = {}): Promise<void> {
    const from = this.#model.absolute(source);
    const to = this.#model.absolute(destination);
    return withMastraErrors(source, "file", async () => {
      const isDirectory = typeOf(await this.#model.workspace.stat(from)) === "directory";
      if (isDirectory && !options.recursive) throw new IsDirectoryError(source);
      await this.#checkDestination(destination, options);
      const copies: Operation[] = isDirectory
        ? await this.#copiesOfTree(from, to)
        : [{ type: "copyFile", path: from, to }];
      await this.#model.withParents(to, () => this.#model.workspace.apply(copies));
      this.#model.seen.forget(to);
    });
  }

  async #copiesOfTree(from: string, to: string): Promise<Operation[]> {
    const copies: Operation[] = [{ type: "mkdir", path: to, recursive: true }];
    for await (const { path, stat, error } of this.#model.workspace.walk(from)) {
      if (error) throw error;
      const copy = posix.join(to, path);
      if (stat.kind === "directory") copies.push({ type: "mkdir", path: copy, recursive: true });
      else if (stat.target) copies.push({ type: "symlink", path: copy, target: stat.target });
      else copies.push({ type: "copyFile", path: posix.join(from, path), to: copy });
    }
    return copies;
  }

  moveFile(source: string, destination: string, options: CopyOptions = {}): Promise<void> {
    const from = this.#model.absolute(source);
    const to = this.#model.absolute(destination);
    return withMastraErrors(source, "file", async () => {
      // With no source, the directories above the destination must not be made.
      await this.#model.workspace.stat(from, { noFollow: true });
      await this.#checkDestination(destination, options);
      await this.#model.withParents(to, () => this.#model.workspace.rename(from, to));
      this.#model.seen.forget(from);
      this.#model.seen.forget(to);
    });
  }

  async #checkDestination(path: string, { overwrite = true }: CopyOptions): Promise<void> {
    await this.#model.refuseView(this.#model.absolute(path));
    if (!overwrite && (await this.exists(path))) throw new FileExistsError(path);
  }

  mkdir(path: string, { recursive = true }: { recursive?: boolean } = {}): Promise<void> {
    const directory = this.#model.absolute(path);
    const make = () => this.#model.workspace.mkdir(directory, { recursive });
    return withMastraErrors(path, "directory", make);
  }

  readdir(path: string, options: ListOptions = {}): Promise<FileEntry[]> {
    const directory = this.#model.absolute(path);
    // Mastra counts the levels below the directory's own entries.
    const levelsBelow = options.recursive ? options.maxDepth : 0;
    const maxDepth = levelsBelow === undefined ? undefined : levelsBelow + 1;
    return withMastraErrors(path, "directory", async () => {
      const entries: FileEntry[] = [];
      for await (const entry of this.#model.workspace.walk(directory, { maxDepth })) {
        const { path: name, stat } = entry;
        // Such a failure is about what lies below an entry, which has come before it.
        if (stat === undefined && entries.at(-1)?.name === name) continue;
        if (name === "" && entry.error) throw entry.error;
        const type = typeOf(stat);
        if (type === "file" && !hasExtension(name, options.extension)) continue;
        const isSymlink = stat?.kind === "symlink";
        entries.push({ name, type, size: stat?.size, isSymlink, symlinkTarget: stat?.target });
      }
      return entries;
    });
  }

  async exists(path: string): Promise<boolean> {
    return (await this.#model.statIfPresent(this.#model.absolute(path))) !== undefined;
  }

  stat(path: string): Promise<FileStat> {
    const absolute = this.#model.absolute(path);
    return withMastraErrors(path, "file", async () => {
      const stat = await this.#model.workspace.stat(absolute);
      return {
        name: posix.basename(absolute),
        path: absolute,
        type: typeOf(stat),
        size: stat.size ?? 0,
        createdAt: modifiedAt(stat),
        modifiedAt: modifiedAt(stat),
        mimeType: mediaTypeOfName(absolute),
      };
    });
  }
}
