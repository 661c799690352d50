-- Several operations of a project may run at once. One that is queued has the status `running` here, and `queued` in its body.
DROP INDEX wirebay_operations_project_idx;
CREATE INDEX wirebay_operations_running ON wirebay_operations (project) WHERE status = 'running';

-- As before, but an operation that starts interrupts no other, and one that leaves the queue takes its place in history then.
CREATE OR REPLACE FUNCTION wirebay_write(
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
        UPDATE wirebay_operations SET seq = DEFAULT
        WHERE project = the_project AND id = operation_ids[n] AND status = 'running' AND body ~ '"status":"queued"';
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
