-- `hash` is all that is kept of a token's secret. Each `body` is JSON, as the API gives it.
CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    body TEXT NOT NULL
) STRICT;

CREATE TABLE audit (
    seq     INTEGER PRIMARY KEY,
    project TEXT,
    body    TEXT NOT NULL
) STRICT;
