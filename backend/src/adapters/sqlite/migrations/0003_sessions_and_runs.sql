-- The browsers that are signed in. `hash` is all that is kept of a cookie, and `expires` is in seconds since 1970.
CREATE TABLE sessions (
    hash    TEXT PRIMARY KEY,
    expires INTEGER NOT NULL
) STRICT;

-- Whether the operation changed the unit, failed on it, or was stopped halfway through it.
ALTER TABLE operation_units ADD COLUMN ran INTEGER GENERATED ALWAYS AS (
    CASE body ->> 'outcome' WHEN 'changed' THEN 1 WHEN 'failed' THEN 1 WHEN 'unchanged' THEN 0
    ELSE body ->> 'startedAt' IS NOT NULL END
);
CREATE INDEX operation_units_runs ON operation_units (project, key) WHERE ran;
