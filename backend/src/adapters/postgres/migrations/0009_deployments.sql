-- Past deployments, and what they and history hold by hash. Unlike records, these are not read when a project is loaded.
CREATE TABLE wirebay_deployments (
    project text NOT NULL,
    kind    text NOT NULL,
    key     text NOT NULL,
    name    text NOT NULL,
    body    text NOT NULL,
    PRIMARY KEY (project, kind, key, name)
);

-- Takes and returns the result of `wirebay_write`, so that both are one statement. A null body deletes its row.
CREATE FUNCTION wirebay_write_deployments(
    written bigint, the_project text, the_epoch bigint, the_serial bigint, erase boolean,
    kinds text[], keys text[], names text[], bodies text[]
) RETURNS bigint LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF written IS NULL OR NOT (erase OR cardinality(kinds) > 0) THEN
        RETURN written;
    END IF;
    -- A repeat that arrives after a later write must not undo that.
    PERFORM FROM wirebay_states WHERE project = the_project AND epoch = the_epoch AND serial = the_serial FOR UPDATE;
    IF NOT FOUND THEN
        RETURN written;
    END IF;

    IF erase THEN
        DELETE FROM wirebay_deployments WHERE project = the_project;
    END IF;
    DELETE FROM wirebay_deployments WHERE ctid = ANY (ARRAY(
        SELECT (SELECT d.ctid FROM wirebay_deployments AS d
                WHERE d.project = the_project AND d.kind = given.kind AND d.key = given.key AND d.name = given.name)
        FROM unnest(kinds, keys, names, bodies) AS given (kind, key, name, body) WHERE given.body IS NULL));
    INSERT INTO wirebay_deployments AS d
    SELECT the_project, given.* FROM unnest(kinds, keys, names, bodies) AS given (kind, key, name, body)
    WHERE given.body IS NOT NULL
    ON CONFLICT (project, kind, key, name) DO UPDATE SET body = excluded.body WHERE d.body <> excluded.body;
    RETURN written;
END $$;
