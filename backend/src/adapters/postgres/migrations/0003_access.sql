-- `hash` is all that is kept of a token's secret. Each `body` is JSON, as the API gives it.
CREATE TABLE wirebay_tokens (
    name text PRIMARY KEY,
    hash text NOT NULL UNIQUE,
    body text NOT NULL
);

CREATE TABLE wirebay_audit (
    seq     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project text,
    body    text NOT NULL
);
