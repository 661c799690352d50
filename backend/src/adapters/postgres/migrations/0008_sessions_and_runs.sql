-- The browsers that are signed in. `hash` is all that is kept of a cookie, and `expires` is in seconds since 1970.
CREATE TABLE wirebay_sessions (
    hash    text PRIMARY KEY,
    expires bigint NOT NULL
);

-- Whether the operation changed the unit, failed on it, or was stopped halfway through it. It is found by pattern, because
-- the JSON operators refuse a body that holds \u0000.
ALTER TABLE wirebay_operation_units ADD COLUMN ran boolean GENERATED ALWAYS AS (
    body ~ '"outcome":"(changed|failed)"' OR (body ~ '"startedAt":"' AND body !~ '"outcome":"unchanged"')
) STORED;
CREATE INDEX ON wirebay_operation_units (project, key) WHERE ran;
