/**
 * The backend itself. Its file operations are calls of the SDK, so they need no program in the shell.
 * deepagents wants a failure as a result, which it shows to the model.
 */

import { isUtf8 } from "node:buffer";
import { posix } from "node:path";

import type {
  DeleteResult,
  EditResult,
  ExecuteResponse,
  FileDownloadResponse,
  FileOperationError,
  FileUploadResponse,
  GlobResult,
  GrepResult,
  LsResult,
  ReadRawResult,
  ReadResult,
  SandboxBackendProtocolV2,
  WriteResult,
} from "deepagents";

import { MirageError } from "../../errors.js";
import type { Workspace } from "../../workspace.js";
import { mediaTypeOfFile } from "../media.js";
import { type AdapterOptions, ModelWorkspace } from "../model-workspace.js";
import { decode } from "../text.js";
import { edit } from "./edit.js";
import { glob, list } from "./find.js";
import { grep } from "./grep.js";

/** Where deepagents keeps its own files. They go under `/tmp`, which is never published. */
const OWN_FILES = /^\/(large_tool_results|conversation_history)(\/|$)/;

/** The most bytes of each of a script's outputs. deepagents puts a reply past 80 KB in a file. */
const OUTPUT_BUDGET = 30_000;

const DEFAULT_LINES = 500;

const TRANSFER_ERRORS: Partial<Record<string, FileOperationError>> = {
  ENOENT: "file_not_found",
  EISDIR: "is_directory",
  EACCES: "permission_denied",
  EPERM: "permission_denied",
  EROFS: "permission_denied",
  EINVAL: "invalid_path",
  ELOOP: "invalid_path",
  ENAMETOOLONG: "invalid_path",
  ENOTDIR: "invalid_path",
};

/** A failure that deepagents has no word for, such as a lost server, is thrown. */
function toTransferError(error: unknown): FileOperationError {
  const word = error instanceof MirageError ? TRANSFER_ERRORS[error.code] : undefined;
  if (word === undefined) throw error;
  return word;
}

async function orError<T>(operation: () => Promise<T>): Promise<T | { error: string }> {
  try {
    return await operation();
  } catch (error) {
    if (error instanceof MirageError) return { error: error.message };
    throw error;
  }
}

/** Up to `limit` lines, after the first `offset`. */
function page(text: string, offset: number, limit: number): ReadResult {
  const mimeType = "text/plain";
  if (text === "" || limit <= 0) return { content: "", mimeType };
  const lines = text.split(/(?<=\n)/);
  const totalLines = lines.length;
  if (offset >= totalLines) {
    return { error: `the offset ${String(offset)} is past the last line, ${String(totalLines)}` };
  }
  const endLine = Math.min(offset + limit, totalLines);
  return {
    content: lines.slice(offset, endLine).join(""),
    mimeType,
    totalLines,
    startLine: offset + 1,
    endLine,
    nextOffset: endLine < totalLines ? endLine : undefined,
  };
}

/** Give it to `createDeepAgent` as `backend`. The model's changes are staged, and it cannot sync. */
export class MirageBackend implements SandboxBackendProtocolV2 {
  readonly id: string;
  readonly #model: ModelWorkspace;

  constructor(workspace: Workspace, options: AdapterOptions = {}) {
    this.id = workspace.id;
    this.#model = new ModelWorkspace(workspace, options);
  }

  #locate(path: string): string {
    const absolute = this.#model.absolute(path);
    return OWN_FILES.test(absolute) ? posix.join("/tmp", absolute) : absolute;
  }

  async execute(command: string): Promise<ExecuteResponse> {
    const options = { ...this.#model.scriptOptions, outputBudget: OUTPUT_BUDGET };
    const result = await orError(() => this.#model.workspace.exec(command, options));
    if ("error" in result) return { output: result.error, exitCode: null, truncated: false };

    const { stdout, stderr, exitCode } = result;
    const needsBreak = stdout !== "" && stderr !== "" && !stdout.endsWith("\n");
    const output = needsBreak ? `${stdout}\n${stderr}` : stdout + stderr;
    const truncated = result.stdoutPath !== undefined || result.stderrPath !== undefined;
    return { output: output.replaceAll("\0", "\uFFFD"), exitCode, truncated };
  }

  ls(path: string): Promise<LsResult> {
    return orError(() => list(this.#model, this.#locate(path)));
  }

  glob(pattern: string, path = "."): Promise<GlobResult> {
    return orError(() => glob(this.#model, pattern, this.#locate(path)));
  }

  grep(
    pattern: string,
    path?: string | null,
    glob?: string | null,
    maxCount?: number | null,
  ): Promise<GrepResult> {
    const search = {
      text: pattern,
      path: this.#locate(path ?? "."),
      glob: glob ?? undefined,
      maxCount: maxCount ?? undefined,
    };
    return orError(() => grep(this.#model, search));
  }

  read(filePath: string, offset = 0, limit = DEFAULT_LINES): Promise<ReadResult> {
    const path = this.#locate(filePath);
    return orError(async () => {
      const bytes = await this.#model.read(path);
      const mimeType = mediaTypeOfFile(path, bytes);
      if (mimeType !== undefined) return { content: bytes, mimeType };

      const { text } = decode(bytes, path);
      const start = Math.max(offset, 0);
      const result = page(text, start, limit);
      const { endLine, totalLines } = result;
      if (text === "") {
        this.#model.seen.noteWhole(path, bytes);
      } else if (endLine !== undefined && totalLines !== undefined) {
        this.#model.seen.notePage(path, bytes, { start, end: endLine, totalLines });
      }
      return result;
    });
  }

  /** The content exactly as it is stored: as text only if that loses nothing. */
  readRaw(filePath: string): Promise<ReadRawResult> {
    const path = this.#locate(filePath);
    return orError(async () => {
      const { modified = new Date(0) } = await this.#model.workspace.stat(path);
      const times = { created_at: modified.toISOString(), modified_at: modified.toISOString() };
      const bytes = await this.#model.read(path);
      const mediaType = mediaTypeOfFile(path, bytes);
      if (mediaType === undefined && isUtf8(bytes)) {
        return { data: { content: bytes.toString(), mimeType: "text/plain", ...times } };
      }
      const mimeType = mediaType ?? "application/octet-stream";
      return { data: { content: bytes, mimeType, ...times } };
    });
  }

  write(filePath: string, content: string): Promise<WriteResult> {
    const path = this.#locate(filePath);
    return orError(async () => {
      const stat = await this.#model.statIfPresent(path);
      if (stat) await this.#model.replaceText(path, content, stat);
      else await this.#model.write(path, content);
      return { path: filePath, filesUpdate: null };
    });
  }

  edit(
    filePath: string,
    oldString: string,
    newString: string,
    replaceAll = false,
  ): Promise<EditResult> {
    const path = this.#locate(filePath);
    return orError(async () => {
      const occurrences = await edit(this.#model, path, { oldString, newString, replaceAll });
      return { path: filePath, filesUpdate: null, occurrences };
    });
  }

  delete(filePath: string): Promise<DeleteResult> {
    const path = this.#locate(filePath);
    return orError(async () => {
      await this.#model.workspace.rm(path, { recursive: true });
      this.#model.seen.forget(path);
      return { path: filePath };
    });
  }

  async uploadFiles(files: [string, Uint8Array][]): Promise<FileUploadResponse[]> {
    const responses = [];
    for (const [path, content] of files) {
      try {
        await this.#model.write(this.#locate(path), content);
        responses.push({ path, error: null });
      } catch (error) {
        responses.push({ path, error: toTransferError(error) });
      }
    }
    return responses;
  }

  async downloadFiles(paths: string[]): Promise<FileDownloadResponse[]> {
    const responses = [];
    for (const path of paths) {
      try {
        const content = await this.#model.workspace.readFile(this.#locate(path));
        responses.push({ path, content, error: null });
      } catch (error) {
        responses.push({ path, content: null, error: toTransferError(error) });
      }
    }
    return responses;
  }
}
