-- Past deployments, and what they and history hold by hash. Unlike `records`, these are not read when a project is loaded.
CREATE TABLE deployments (
    project TEXT NOT NULL,
    kind    TEXT NOT NULL,
    key     TEXT NOT NULL,
    name    TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (project, kind, key, name)
) STRICT;
