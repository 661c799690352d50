-- Work that one server at a time does for all.
CREATE TABLE wirebay_duties (
    duty    text PRIMARY KEY,
    holder  text NOT NULL,
    expires timestamptz NOT NULL
);

-- What servers observe of a project, such as health.
CREATE TABLE wirebay_monitor_rows (
    project text NOT NULL,
    kind    text NOT NULL,
    key     text NOT NULL,
    body    text NOT NULL,
    PRIMARY KEY (project, kind, key)
);

-- The notices that the webhook has yet to take. Each `body` is JSON.
CREATE TABLE wirebay_outbox (
    seq  bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id   text NOT NULL UNIQUE,
    body text NOT NULL
);
