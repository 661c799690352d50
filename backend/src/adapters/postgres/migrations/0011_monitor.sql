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

-- Drops the lists of units that no operation names.
CREATE FUNCTION wirebay_drop_unit_lists(the_project text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    -- By pattern, because the JSON operators refuse a body that holds \u0000.
    pattern CONSTANT text := '"unitList":"([^"]+)';
    unnamed text[];
BEGIN
    unnamed := ARRAY(
        SELECT key FROM wirebay_deployments WHERE project = the_project AND kind = 'units'
        EXCEPT SELECT substring(body FROM pattern) FROM wirebay_operations WHERE project = the_project);
    IF cardinality(unnamed) > 0 THEN
        -- Every write locks this row, so none can name a list between the second look and the delete.
        PERFORM FROM wirebay_states WHERE project = the_project FOR UPDATE;
        DELETE FROM wirebay_deployments WHERE project = the_project AND kind = 'units' AND key IN (
            SELECT unnest(unnamed)
            EXCEPT SELECT substring(body FROM pattern) FROM wirebay_operations WHERE project = the_project);
    END IF;
    RETURN true;
END $$;
