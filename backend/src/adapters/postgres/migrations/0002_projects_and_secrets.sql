CREATE TABLE wirebay_blueprints (
    project text COLLATE "C" PRIMARY KEY,
    -- The YAML as it was written, comments included.
    body text NOT NULL,
    -- New with every write, so that a reader need not fetch a body that it has.
    version uuid NOT NULL DEFAULT gen_random_uuid()
);

CREATE TABLE wirebay_secrets (
    project text COLLATE "C" PRIMARY KEY,
    -- An armored age file.
    sealed text NOT NULL
);

CREATE TABLE wirebay_recipients (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    -- As in recipients.txt.
    list text NOT NULL
);
