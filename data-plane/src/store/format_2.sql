-- From format 1 to format 2. schema.sql says what each of these is for.
ALTER TABLE calls ADD COLUMN agent TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN label TEXT NOT NULL DEFAULT '';
ALTER TABLE execs ADD COLUMN label TEXT NOT NULL DEFAULT '';
ALTER TABLE execs ADD COLUMN asked BIGINT NOT NULL DEFAULT 0;

CREATE TABLE listings (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    names TEXT NOT NULL,
    PRIMARY KEY (workspace, path)
);

CREATE TABLE deferred (
    workspace TEXT NOT NULL,
    path TEXT NOT NULL,
    call BIGINT NOT NULL,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;
