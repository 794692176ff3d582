-- Registries and schemas are in `records`. The definition comes last, so that SQLite reads the rest without it.
CREATE TABLE schema_versions (
    schema_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    id TEXT NOT NULL UNIQUE,
    has_failed INTEGER NOT NULL,
    fingerprint BLOB NOT NULL,
    body BLOB NOT NULL,
    definition BLOB NOT NULL,
    PRIMARY KEY (schema_id, number)
);
CREATE INDEX schema_versions_by_fingerprint ON schema_versions (schema_id, fingerprint, number);
