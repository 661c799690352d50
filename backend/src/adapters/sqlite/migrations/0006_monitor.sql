-- What servers observe of a project, such as health. A write replaces its row, so the highest `seq` rises with each.
CREATE TABLE monitor_rows (
    seq     INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    kind    TEXT NOT NULL,
    key     TEXT NOT NULL,
    body    TEXT NOT NULL,
    UNIQUE (project, kind, key)
) STRICT;

-- The notices that the webhook has yet to take. Each `body` is JSON.
CREATE TABLE outbox (
    seq  INTEGER PRIMARY KEY,
    id   TEXT NOT NULL UNIQUE,
    body TEXT NOT NULL
) STRICT;
