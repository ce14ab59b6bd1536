/** Mirage for Node: one filesystem and one shell over S3, directories and the web. Start at `connect`. */

export type { ApplyOptions, Attributes, Operation, Skipped } from "./apply.js";
export type { ImportOptions } from "./archive.js";
export type { Author } from "./authors.js";
export type { Data, Input } from "./bytes.js";
export type { Change, Conflict, DiffOptions, FileDiff, Hunk, Review, Scope } from "./changes.js";
export { connect, type Imported, Mirage, type MountOptions } from "./client.js";
export type { Command } from "./commands.js";
export type { CompareOptions, ContentDiff, TableColumn, TableDiff, TableRow } from "./compare.js";
export { CheckError, ConflictError, MergeConflictError, MirageError, SyncError } from "./errors.js";
export type { ExecEvent, ExecOptions, ExecResult, ScriptOptions, StreamOptions } from "./exec.js";
export type { Extensions } from "./extensions.js";
export type {
  Entry,
  Kind,
  PresignOptions,
  ReadOptions,
  Stat,
  WalkOptions,
  WriteOptions,
} from "./files.js";
export type { Journal, JournalEntry, JournalOptions, Usage } from "./journal.js";
export type { CallOptions, Link } from "./link.js";
export type { MergeConflict, MergeOptions } from "./merge.js";
export type { Consistency, Mode, Mount, SyncPolicy, WorkspaceInfo } from "./mounts.js";
export type { Cache, Overview, WorkspaceOverview } from "./overview.js";
export type { Finding } from "./probe.js";
export type {
  BlamedLines,
  LogOptions,
  Numbered,
  Publication,
  PublishedFile,
  Reverted,
} from "./publications.js";
export { quote, sh, type Words } from "./quote.js";
export type { FileContent } from "./read-many.js";
export type { Called, Service, Tool, ToolRule } from "./services.js";
export type { Session, Sessions } from "./sessions.js";
export type { ConnectOptions, Tls } from "./settings.js";
export type { Approval, SyncOptions, SyncReport, SyncResult } from "./sync.js";
export type { Identity, IdentityOptions, Right, Token, TokenOptions, Tokens } from "./tokens.js";
export type { WriteViewOptions } from "./views.js";
export type { Watched, WatchEvent, WatchOptions } from "./watch.js";
export { Workspace } from "./workspace.js";
