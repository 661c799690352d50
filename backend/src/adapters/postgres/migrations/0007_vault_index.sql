-- The X-Vault-Index of the last write to Vault, which the next reads of every server ask for.
CREATE TABLE wirebay_vault_index (
    single  boolean PRIMARY KEY DEFAULT true CHECK (single),
    value   text NOT NULL,
    written timestamptz NOT NULL
);
