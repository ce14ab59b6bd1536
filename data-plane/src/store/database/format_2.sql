-- From format 1 to format 2. schema.sql says what each of these is for.
ALTER TABLE workspaces ADD COLUMN head BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workspaces ADD COLUMN collected BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workspaces ADD COLUMN replaced BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workspaces ADD COLUMN row_bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workspaces ADD COLUMN absence_bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workspaces ADD COLUMN mounted BIGINT NOT NULL DEFAULT 0;
ALTER TABLE branches ADD COLUMN inode_bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE branches ADD COLUMN retained BIGINT NOT NULL DEFAULT 0;
ALTER TABLE branches ADD COLUMN vanished BIGINT NOT NULL DEFAULT 0;
ALTER TABLE extents ADD COLUMN blob_start BIGINT;
ALTER TABLE extents ADD COLUMN blob_size BIGINT;
ALTER TABLE extents ADD COLUMN checksums BLOB;
ALTER TABLE calls ADD COLUMN agent TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN label TEXT NOT NULL DEFAULT '';
ALTER TABLE execs ADD COLUMN label TEXT NOT NULL DEFAULT '';
ALTER TABLE execs ADD COLUMN asked BIGINT NOT NULL DEFAULT 0;
ALTER TABLE execs ADD COLUMN has_written BIGINT NOT NULL DEFAULT 1;

CREATE TABLE listings (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    names TEXT NOT NULL,
    PRIMARY KEY (workspace, path)
);

CREATE TABLE directory_times (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    modified TEXT NOT NULL,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;

CREATE TABLE deferred (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    call BIGINT NOT NULL,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;

CREATE TABLE unfinished (
    revision BIGINT PRIMARY KEY,
    started BIGINT NOT NULL
) WITHOUT ROWID;
CREATE VIEW committed AS SELECT * FROM overlay WHERE revision NOT IN (SELECT revision FROM unfinished);

CREATE TABLE erased (
    id TEXT PRIMARY KEY
) WITHOUT ROWID;

CREATE TABLE holds (
    branch BIGINT PRIMARY KEY,
    expires BIGINT NOT NULL
) WITHOUT ROWID;

CREATE TABLE authors (
    branch BIGINT NOT NULL,
    id BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (branch, id)
) WITHOUT ROWID;

CREATE TABLE line_authors (
    log BIGINT NOT NULL,
    position BIGINT NOT NULL,
    size BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (log, position, size)
);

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
    bytes BIGINT NOT NULL,
    dropped BIGINT,
    record TEXT NOT NULL
) WITHOUT ROWID;
CREATE UNIQUE INDEX publications_by_number ON publications (workspace, number);
CREATE INDEX publications_by_time ON publications (created, id);

CREATE TABLE published_files (
    publication BIGINT NOT NULL,
    path TEXT NOT NULL,
    file TEXT NOT NULL,
    old_log BIGINT,
    new_log BIGINT,
    irreversible BIGINT NOT NULL,
    outcome TEXT,
    record TEXT NOT NULL,
    PRIMARY KEY (publication, path)
);
CREATE INDEX published_files_by_file ON published_files (file);
CREATE INDEX published_files_by_old_log ON published_files (old_log) WHERE old_log IS NOT NULL;
CREATE INDEX published_files_by_new_log ON published_files (new_log) WHERE new_log IS NOT NULL;

CREATE TABLE passes (
    workspace TEXT NOT NULL,
    key TEXT NOT NULL,
    expires BIGINT NOT NULL,
    PRIMARY KEY (workspace, key)
) WITHOUT ROWID;

CREATE TABLE remounts (
    workspace TEXT NOT NULL,
    prefix TEXT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (workspace, prefix)
) WITHOUT ROWID;

CREATE TABLE watches (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    due BIGINT NOT NULL,
    digest TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (workspace, path)
);

CREATE TABLE source_changes (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    revision BIGINT NOT NULL,
    written BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (workspace, path, revision)
);

CREATE TABLE sent_calls (
    key TEXT NOT NULL,
    attempt BIGINT NOT NULL,
    token TEXT NOT NULL,
    workspace TEXT NOT NULL,
    deadline BIGINT NOT NULL,
    outcome TEXT,
    PRIMARY KEY (key, attempt)
) WITHOUT ROWID;
