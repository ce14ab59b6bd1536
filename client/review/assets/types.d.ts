// The shapes of what the server sends. Only the type checker reads this file.

interface Identity {
  agent: string;
  tenant: string;
  rights: string[];
}

interface WorkspaceInfo {
  id: string;
  name: string | null;
  parent: string | null;
  created: string;
  mounts: { prefix: string; source: string; mode: string }[];
  unsynced: number | null;
  running: JournalEntry[];
}

interface Author {
  id: number;
  workspace: string;
  agent: string;
  label: string;
  time: string | null;
  script: string;
}

interface Conflict {
  base: string | null;
  theirs: string | null;
  staged_by?: Author;
  changed_by?: Author;
  /** For a call to a service that was sent and did not succeed: what is known. */
  call?: string;
}

/** A path in a list of changes, or in a comparison of two workspaces. */
interface ListedFile {
  path: string;
  change: "added" | "changed" | "deleted" | "moved";
  kind?: string;
  size?: number;
  moved_from?: string | null;
  conflict?: Conflict | null;
  summary?: string;
}

interface Change extends ListedFile {
  id: string;
  author_ids: number[];
}

interface Review {
  id: string;
  changes: Change[];
  authors: Author[];
}

/** Names a file, and what it is compared with. */
interface FileRequest {
  workspace: string;
  path: string;
  moved_from?: string | null;
  base: { change: string } | { workspace: string };
}

interface PatchReply {
  text: string;
  is_cut: boolean;
  added: number;
  removed: number;
  is_summary: boolean;
  content_kind: "table" | "document" | null;
  moved_from: string | null;
}

interface HunkNumbers {
  old_start: number;
  old_lines: number;
  new_start: number;
  new_lines: number;
}

interface Approval {
  path: string;
  id: string;
  hunks: HunkNumbers[];
}

type Approved = { list: string } | { changes: Approval[] };

type Cells = (string | null)[];

interface TableDiff {
  kind: "table";
  columns: { name: string; change: "kept" | "added" | "removed"; sample: string[] }[];
  key: string | null;
  rows: { number: number; before: Cells | null; after: Cells | null }[];
  added: number;
  removed: number;
  changed: number;
  rows_reordered: boolean;
  columns_reordered: boolean;
  notes: string[];
}

type Content =
  | TableDiff
  | { kind: "document"; hunks: string; notes: string[] }
  | { kind: "skipped"; reason: string };

interface CheckProgress {
  name: string;
  exit_code: number | null;
  output: string;
}

interface SyncResult {
  path: string;
  conflict: Conflict | null;
  reason: string | null;
}

interface SyncProgress {
  results: SyncResult[];
  warnings: string[];
  total: number;
  publication: number | null;
  check: CheckProgress | null;
}

interface Merged {
  count: number;
  conflicts: { path: string; reason: string; ours: Author; theirs: Author }[];
}

interface Publication {
  number: number;
  workspace: string;
  workspace_name: string | null;
  message: string;
  approver: Author;
  authors: Author[];
  files: number;
  irreversible: number;
  expires: string;
}

interface PublishedFile extends ListedFile {
  irreversible: string | null;
}

interface JournalEntry {
  id: number;
  time: string;
  agent: string;
  label: string;
  action: string;
  state: "running" | "done" | "failed" | "refused" | "cancelled" | "lost";
  error: string;
  duration_us: number;
  script: string;
  exit_code: number | null;
  paths: string[];
  path_count: number;
}
