-- A project stays here after it is erased, so that its revision never repeats.
CREATE TABLE projects (
    name     TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    data_key TEXT
) STRICT;

CREATE TABLE records (
    project TEXT NOT NULL,
    kind    TEXT NOT NULL,
    key     TEXT NOT NULL,
    name    TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (project, kind, key, name)
) STRICT;

-- `status` overrides the one in `body`, and `body` leaves the units out.
CREATE TABLE operations (
    seq     INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    id      TEXT NOT NULL,
    status  TEXT NOT NULL,
    cancels INTEGER NOT NULL DEFAULT 0,
    body    TEXT NOT NULL,
    UNIQUE (project, id)
) STRICT;

CREATE INDEX operations_in_order ON operations (project, seq);
CREATE UNIQUE INDEX operations_running ON operations (project) WHERE status = 'running';

CREATE TABLE operation_units (
    project   TEXT NOT NULL,
    operation TEXT NOT NULL,
    key       TEXT NOT NULL,
    body      TEXT NOT NULL,
    PRIMARY KEY (project, operation, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE logs (
    project   TEXT NOT NULL,
    operation TEXT NOT NULL,
    line      INTEGER NOT NULL,
    time      TEXT NOT NULL,
    key       TEXT NOT NULL,
    resource  TEXT,
    text      TEXT NOT NULL,
    PRIMARY KEY (project, operation, line)
) STRICT;
