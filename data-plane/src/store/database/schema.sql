-- Format 2. Times are microseconds since 1970. Columns named `record` hold JSON (see ../records.rs).
-- SQLite and PostgreSQL share it: see postgres/dialect.rs. Revisions, branches, calls, inodes and logs
-- all draw on one series of ids.

-- One row.
CREATE TABLE store (
    -- The name of its place under `--blobs`.
    shelf TEXT,
    -- When a replica is next to collect.
    collection_due BIGINT NOT NULL,
    -- No blob is removed before this time. A backup sets it.
    keep_blobs_until BIGINT NOT NULL
);
INSERT INTO store VALUES (NULL, 0, 0);

CREATE TABLE workspaces (
    id TEXT PRIMARY KEY,
    name TEXT,
    created BIGINT NOT NULL,
    record TEXT NOT NULL,
    branch BIGINT NOT NULL,
    -- Counts publications and refreshes. What was learnt of a source in an earlier epoch is void.
    epoch BIGINT NOT NULL,
    tenant TEXT NOT NULL,
    -- The sync policy, which overrides the record's.
    policy TEXT NOT NULL,
    -- A JSON list of the credentials that reach it because it is their fork.
    makers TEXT NOT NULL,
    used BIGINT NOT NULL,
    -- The highest id that its commits have drawn. Every commit moves it.
    head BIGINT NOT NULL DEFAULT 0,
    -- Its head when it was last collected.
    collected BIGINT NOT NULL DEFAULT 0,
    -- The bytes of content that have been replaced since then.
    replaced BIGINT NOT NULL DEFAULT 0,
    -- What its sessions and its snapshots' names count towards its quota.
    row_bytes BIGINT NOT NULL DEFAULT 0,
    -- What its notes of absent paths take.
    absence_bytes BIGINT NOT NULL DEFAULT 0,
    -- The revision at which its mounts last changed.
    mounted BIGINT NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX workspaces_by_branch ON workspaces (branch);
CREATE UNIQUE INDEX workspaces_by_name ON workspaces (name, tenant);
CREATE INDEX workspaces_by_tenant ON workspaces (tenant, id);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    -- SHA-256 of the secret.
    hash TEXT NOT NULL UNIQUE,
    -- The id of the credential that minted it.
    parent TEXT NOT NULL,
    tenant TEXT NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    revoked BIGINT NOT NULL,
    record TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX tokens_by_parent ON tokens (parent);
CREATE INDEX tokens_by_tenant ON tokens (tenant);

CREATE TABLE branches (
    id BIGINT PRIMARY KEY,
    -- The branch and the revision that it starts from.
    parent BIGINT,
    origin BIGINT NOT NULL,
    -- The bytes of content at its head.
    bytes BIGINT NOT NULL,
    -- The latest publication whose row has been collected.
    forgotten BIGINT NOT NULL,
    -- What the inodes at its head count towards the quota, besides their content.
    inode_bytes BIGINT NOT NULL DEFAULT 0,
    -- The bytes of content that only its snapshots hold, as of the last collection.
    retained BIGINT NOT NULL DEFAULT 0,
    -- The latest revision of a key whose rows have all been collected.
    vanished BIGINT NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX branches_by_parent ON branches (parent) WHERE parent IS NOT NULL;

-- The overlay. Rows are only appended, until collection drops those that nothing can see.
CREATE TABLE overlay (
    branch BIGINT NOT NULL,
    -- A path, or `#` and an inode's id, or `!`, the id of a merged branch and a path.
    key TEXT NOT NULL,
    revision BIGINT NOT NULL,
    call BIGINT NOT NULL,
    -- The log that the record refers to.
    log BIGINT,
    record TEXT NOT NULL,
    PRIMARY KEY (branch, key, revision DESC)
) WITHOUT ROWID;
CREATE INDEX overlay_by_call ON overlay (branch, call);
CREATE INDEX overlay_by_log ON overlay (log) WHERE log IS NOT NULL;

-- Revisions that are too large for one transaction, and whose rows are still being written.
CREATE TABLE unfinished (
    revision BIGINT PRIMARY KEY,
    started BIGINT NOT NULL
) WITHOUT ROWID;
CREATE VIEW committed AS SELECT * FROM overlay WHERE revision NOT IN (SELECT revision FROM unfinished);

-- Deleted workspaces whose other rows are still being removed.
CREATE TABLE erased (
    id TEXT PRIMARY KEY
) WITHOUT ROWID;

-- File content, as logs of writes. One of `data`, `blob`, `source` and `parent` gives the bytes; with
-- none, the row cuts the file at `start`.
CREATE TABLE extents (
    log BIGINT NOT NULL,
    position BIGINT NOT NULL,
    start BIGINT NOT NULL,
    length BIGINT NOT NULL,
    blob TEXT,
    source TEXT,
    -- Stands for the first `length` rows of that log.
    parent BIGINT,
    data BLOB,
    -- Where in the blob the bytes are, and its whole size. Without these they are all of it.
    blob_start BIGINT,
    blob_size BIGINT,
    -- The CRC-32 of each 256 KiB of the blob, or of `data`. Rows from format 1 have none.
    checksums BLOB,
    PRIMARY KEY (log, position)
);
CREATE INDEX extents_by_blob ON extents (blob) WHERE blob IS NOT NULL;
CREATE INDEX extents_by_source ON extents (source) WHERE source IS NOT NULL;
CREATE INDEX extents_by_parent ON extents (parent) WHERE parent IS NOT NULL;

-- The steps that undo can revert: an Exec, or a raw call.
CREATE TABLE calls (
    branch BIGINT NOT NULL,
    id BIGINT NOT NULL,
    -- Its latest change.
    revision BIGINT NOT NULL,
    -- 'stands', 'undone' or 'published'.
    state TEXT NOT NULL,
    -- The agent of the credential that made it, and the label that its caller gave.
    agent TEXT NOT NULL DEFAULT '',
    label TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (branch, id)
) WITHOUT ROWID;

CREATE TABLE snapshots (
    workspace TEXT NOT NULL,
    name TEXT NOT NULL,
    revision BIGINT NOT NULL,
    created BIGINT NOT NULL,
    PRIMARY KEY (workspace, name)
) WITHOUT ROWID;

-- What the operator has added. `kind` is 'command', 'view' or 'check'.
CREATE TABLE extensions (
    workspace TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (workspace, kind, name)
) WITHOUT ROWID;

-- The first version of each file that a workspace has read, or the one that it has published. It is
-- empty for a path that was absent.
CREATE TABLE reads (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    version TEXT NOT NULL,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;

-- The names that a workspace first saw in a source's directory, between slashes.
CREATE TABLE listings (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    names TEXT NOT NULL,
    PRIMARY KEY (workspace, path)
);

-- When a name was last made or removed in a directory, in RFC 3339. Until an isolated script ends, the paths of
-- its rows start with the id of its branch.
CREATE TABLE directory_times (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    modified TEXT NOT NULL,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;

-- Changes that the policy `immediate` is to publish once a file has been closed.
CREATE TABLE deferred (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    -- The script that made the change, or 0.
    call BIGINT NOT NULL,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;

-- What `ttl` and `cached` mounts have answered: a lookup, or with `depth` a listing that deep.
CREATE TABLE pins (
    workspace TEXT NOT NULL,
    mount TEXT NOT NULL,
    key TEXT NOT NULL,
    depth BIGINT NOT NULL,
    checked BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (workspace, mount, key, depth)
) WITHOUT ROWID;

-- Publications whose outcome is not known yet.
CREATE TABLE attempts (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    log BIGINT,
    record TEXT NOT NULL,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;
CREATE INDEX attempts_by_log ON attempts (log) WHERE log IS NOT NULL;

CREATE TABLE conflicts (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;

-- Keeps alive an open inode, a log being read, or else the blob being written that has its id.
CREATE TABLE leases (
    id TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    expires BIGINT NOT NULL,
    exec TEXT,
    inode BIGINT,
    log BIGINT
) WITHOUT ROWID;
CREATE INDEX leases_by_inode ON leases (workspace, inode);
CREATE INDEX leases_by_log ON leases (log) WHERE log IS NOT NULL;

-- Scripts that are running.
CREATE TABLE execs (
    id TEXT NOT NULL,
    workspace TEXT NOT NULL,
    call BIGINT NOT NULL,
    -- An isolated script's private branch.
    branch BIGINT,
    session TEXT,
    expires BIGINT NOT NULL,
    -- When its command plane last said that it runs.
    seen BIGINT NOT NULL,
    -- Who has cancelled it.
    canceller TEXT,
    label TEXT NOT NULL DEFAULT '',
    -- 1 while a sync waits for its next sign of life.
    asked BIGINT NOT NULL DEFAULT 0,
    -- 1 once it has changed a file.
    has_written BIGINT NOT NULL DEFAULT 1,
    PRIMARY KEY (workspace, id)
) WITHOUT ROWID;
CREATE INDEX execs_by_branch ON execs (branch) WHERE branch IS NOT NULL;

-- One row for each variable, function and setting. A removed one stays, with no value, while a
-- running script may still contest it.
CREATE TABLE sessions (
    workspace TEXT NOT NULL,
    name TEXT NOT NULL,
    key TEXT NOT NULL,
    revision BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    value BLOB,
    PRIMARY KEY (workspace, name, key)
);

-- The answers to mutations that had a request id.
CREATE TABLE requests (
    workspace TEXT NOT NULL,
    id TEXT NOT NULL,
    expires BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (workspace, id)
) WITHOUT ROWID;

-- Who did what, in the order in which the calls ended. `workspace` is '' for one that reached none.
CREATE TABLE journal (
    workspace TEXT NOT NULL,
    position BIGINT NOT NULL,
    id BIGINT NOT NULL,
    written BIGINT NOT NULL,
    -- 'script', 'call' or 'refusal'.
    class TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (workspace, position)
) WITHOUT ROWID;

-- Deleted workspaces that still have entries in the journal.
CREATE TABLE former_workspaces (
    id TEXT PRIMARY KEY,
    name TEXT,
    tenant TEXT NOT NULL,
    makers TEXT NOT NULL,
    deleted BIGINT NOT NULL
) WITHOUT ROWID;

-- Branches that keep a state for a call that is reading it.
CREATE TABLE holds (
    branch BIGINT PRIMARY KEY,
    expires BIGINT NOT NULL
) WITHOUT ROWID;

-- The scripts of other workspaces whose changes have been merged into a branch.
CREATE TABLE authors (
    branch BIGINT NOT NULL,
    id BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (branch, id)
) WITHOUT ROWID;

-- Who wrote each line of a content, where its history would no longer tell.
CREATE TABLE line_authors (
    log BIGINT NOT NULL,
    position BIGINT NOT NULL,
    size BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (log, position, size)
);

-- The workspaces that have publications, as they were at the latest. They may have been deleted.
CREATE TABLE publishers (
    id TEXT PRIMARY KEY,
    name TEXT,
    tenant TEXT NOT NULL,
    makers TEXT NOT NULL,
    record TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX publishers_by_name ON publishers (name);

CREATE TABLE publications (
    id BIGINT PRIMARY KEY,
    workspace TEXT NOT NULL,
    number BIGINT NOT NULL,
    tenant TEXT NOT NULL,
    created BIGINT NOT NULL,
    -- What it counts towards its tenant's budget.
    bytes BIGINT NOT NULL,
    -- How many paths it had, once their rows are gone.
    dropped BIGINT,
    record TEXT NOT NULL
) WITHOUT ROWID;
CREATE UNIQUE INDEX publications_by_number ON publications (workspace, number);
CREATE INDEX publications_by_time ON publications (created, id);

-- A row is written before its change is sent, and counts once it has an outcome.
CREATE TABLE published_files (
    publication BIGINT NOT NULL,
    path TEXT NOT NULL,
    -- A digest of the source and the key.
    file TEXT NOT NULL,
    old_log BIGINT,
    new_log BIGINT,
    irreversible BIGINT NOT NULL,
    -- What it left at the source.
    outcome TEXT,
    record TEXT NOT NULL,
    PRIMARY KEY (publication, path)
);
CREATE INDEX published_files_by_file ON published_files (file);
CREATE INDEX published_files_by_old_log ON published_files (old_log) WHERE old_log IS NOT NULL;
CREATE INDEX published_files_by_new_log ON published_files (new_log) WHERE new_log IS NOT NULL;

-- The checks that have passed. `key` is a digest of the check and of the changes.
CREATE TABLE passes (
    workspace TEXT NOT NULL,
    key TEXT NOT NULL,
    expires BIGINT NOT NULL,
    PRIMARY KEY (workspace, key)
) WITHOUT ROWID;

-- Each sending of a call to a service, from any workspace. `key` is a digest of the call. A row is durable
-- before the call is sent, and has no outcome until the answer is in. Its sender gives up at `deadline`.
-- Rows are kept for good, since an export can bring a call back at any time.
CREATE TABLE sent_calls (
    key TEXT NOT NULL,
    attempt BIGINT NOT NULL,
    token TEXT NOT NULL,
    workspace TEXT NOT NULL,
    deadline BIGINT NOT NULL,
    outcome TEXT,
    PRIMARY KEY (key, attempt)
) WITHOUT ROWID;

-- When a mount was last added or removed at a prefix.
CREATE TABLE remounts (
    workspace TEXT NOT NULL,
    prefix TEXT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (workspace, prefix)
) WITHOUT ROWID;

-- What the sources had at a watched path when they were last polled.
CREATE TABLE watches (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    -- When a watcher is next to poll.
    due BIGINT NOT NULL,
    digest TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (workspace, path)
);

-- What one such poll has found to be different.
CREATE TABLE source_changes (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    revision BIGINT NOT NULL,
    written BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (workspace, path, revision)
);
