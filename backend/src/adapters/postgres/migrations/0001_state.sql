-- The id in the ownership marks of all that these servers make.
CREATE TABLE wirebay_owner (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    id     text NOT NULL
);

-- A write locks its row FOR KEY SHARE. With `epoch` in a key, that holds up a new holder and no renewal.
CREATE TABLE wirebay_holds (
    project text PRIMARY KEY,
    epoch   bigint NOT NULL DEFAULT 0,
    holder  text NOT NULL DEFAULT '',
    expires timestamptz NOT NULL DEFAULT 'epoch',
    -- What the holder shows beyond history, as JSON, and when another server last had a watcher for it.
    scene   text,
    watched timestamptz,
    UNIQUE (project, epoch)
);

-- A project stays here after it is erased, so that its revision never repeats. `epoch` and `serial` name its last write.
CREATE TABLE wirebay_states (
    project  text PRIMARY KEY,
    revision bigint NOT NULL DEFAULT 0,
    data_key text,
    epoch    bigint NOT NULL DEFAULT 0,
    serial   bigint NOT NULL DEFAULT 0
);

-- `place` is the JSON of [kind, key, name]. It may be too long for an index, so `digest` stands for it.
CREATE TABLE wirebay_records (
    project text NOT NULL,
    digest  bytea NOT NULL,
    place   text NOT NULL,
    body    bytea NOT NULL,
    PRIMARY KEY (project, digest)
);

-- Each `body` is JSON, kept as text because jsonb cannot hold \u0000. `status` overrides the one in it.
CREATE TABLE wirebay_operations (
    project text NOT NULL,
    id      text NOT NULL,
    seq     bigint GENERATED ALWAYS AS IDENTITY,
    status  text NOT NULL,
    cancels integer NOT NULL DEFAULT 0,
    body    text NOT NULL,
    PRIMARY KEY (project, id)
);
CREATE INDEX ON wirebay_operations (project, seq);
CREATE UNIQUE INDEX ON wirebay_operations (project) WHERE status = 'running';

CREATE TABLE wirebay_operation_units (
    project   text NOT NULL,
    operation text NOT NULL,
    key       text NOT NULL,
    body      text NOT NULL,
    PRIMARY KEY (project, operation, key)
);

CREATE TABLE wirebay_logs (
    project   text NOT NULL,
    operation text NOT NULL,
    line      bigint NOT NULL,
    key       text NOT NULL,
    body      text NOT NULL,
    PRIMARY KEY (project, operation, line)
);

-- Taking a hold and writing are each one statement, so a client that freezes leaves no lock behind.

-- Returns the new epoch, or null if the project is held.
CREATE FUNCTION wirebay_take(the_project text, the_holder text, seconds float8) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    taken bigint;
BEGIN
    INSERT INTO wirebay_holds (project) VALUES (the_project) ON CONFLICT DO NOTHING;
    UPDATE wirebay_holds
    SET epoch = epoch + 1, holder = the_holder, expires = clock_timestamp() + make_interval(secs => seconds),
        scene = NULL, watched = NULL
    WHERE project = the_project AND expires <= clock_timestamp()
    RETURNING epoch INTO taken;
    IF taken IS NOT NULL THEN
        INSERT INTO wirebay_states (project) VALUES (the_project) ON CONFLICT DO NOTHING;
        UPDATE wirebay_operations SET status = 'interrupted' WHERE project = the_project AND status = 'running';
    END IF;
    RETURN taken;
END $$;

-- Returns the new revision, or null if the hold is lost. A write that has been made is not made again.
CREATE FUNCTION wirebay_write(
    the_project text, the_epoch bigint, the_serial bigint, erase boolean, new_data_key text,
    deleted bytea[], digests bytea[], places text[], bodies bytea[],
    operation_ids text[], operation_statuses text[], operation_bodies text[],
    unit_operations text[], unit_keys text[], unit_bodies text[],
    log_operations text[], log_lines bigint[], log_keys text[], log_bodies text[]
) RETURNS bigint LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    written bigint;
BEGIN
    PERFORM FROM wirebay_holds
    WHERE project = the_project AND epoch = the_epoch AND expires > clock_timestamp() FOR KEY SHARE;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;

    UPDATE wirebay_states
    SET revision = revision + 1, epoch = the_epoch, serial = the_serial,
        data_key = CASE WHEN erase THEN new_data_key ELSE coalesce(new_data_key, data_key) END
    WHERE project = the_project AND (epoch, serial) < (the_epoch, the_serial)
    RETURNING revision INTO written;
    IF written IS NULL THEN
        RETURN (SELECT revision FROM wirebay_states WHERE project = the_project);
    END IF;

    IF erase THEN
        DELETE FROM wirebay_records WHERE project = the_project;
        DELETE FROM wirebay_operations WHERE project = the_project;
        DELETE FROM wirebay_operation_units WHERE project = the_project;
        DELETE FROM wirebay_logs WHERE project = the_project;
    END IF;

    -- A look-up for each, because a join may scan the project while the table's statistics are young.
    DELETE FROM wirebay_records WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM wirebay_records WHERE project = the_project AND digest = gone)
        FROM unnest(deleted) AS gone));
    INSERT INTO wirebay_records SELECT the_project, * FROM unnest(digests, places, bodies)
    ON CONFLICT (project, digest) DO UPDATE SET body = excluded.body;

    FOR n IN 1 .. cardinality(operation_ids) LOOP
        IF operation_statuses[n] = 'running' THEN
            UPDATE wirebay_operations SET status = 'interrupted'
            WHERE project = the_project AND status = 'running' AND id <> operation_ids[n];
        END IF;
        INSERT INTO wirebay_operations (project, id, status, body)
        VALUES (the_project, operation_ids[n], operation_statuses[n], operation_bodies[n])
        ON CONFLICT (project, id) DO UPDATE SET status = excluded.status, body = excluded.body;
        DELETE FROM wirebay_operation_units WHERE project = the_project AND operation = operation_ids[n];
    END LOOP;
    INSERT INTO wirebay_operation_units SELECT the_project, * FROM unnest(unit_operations, unit_keys, unit_bodies)
    ON CONFLICT (project, operation, key) DO UPDATE SET body = excluded.body;
    INSERT INTO wirebay_logs SELECT the_project, * FROM unnest(log_operations, log_lines, log_keys, log_bodies)
    ON CONFLICT (project, operation, line) DO UPDATE SET key = excluded.key, body = excluded.body;

    PERFORM wirebay_announce('state', the_project);
    RETURN written;
END $$;

-- Tells the subscribers of the topic SUBJECT/PROJECT.
CREATE FUNCTION wirebay_announce(subject text, the_project text) RETURNS boolean LANGUAGE sql AS $$
    SELECT true FROM pg_notify('wirebay', subject || '/' || the_project || E'\n')
$$;
