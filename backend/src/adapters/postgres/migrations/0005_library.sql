-- `url` has no credentials. `ref` is HEAD for the repository's default branch.
CREATE TABLE wirebay_library_pins (
    url       text NOT NULL,
    ref       text NOT NULL,
    commit_id text NOT NULL,
    PRIMARY KEY (url, ref)
);
