CREATE UNLOGGED TABLE wirebay_post (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    recipient text NOT NULL,
    topic text NOT NULL,
    sender text NOT NULL,
    body bytea NOT NULL,
    sent timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON wirebay_post (recipient, topic);
