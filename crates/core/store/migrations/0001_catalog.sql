-- Written in SQLite's dialect; `Dialect::schema` respells it for PostgreSQL.
-- A `body` is a record of `codec`. Rows without an `account` belong to their table's.
-- There are no foreign keys: a drop removes one row and leaves the rest to the sweep.

CREATE TABLE deployment (
    first_account INTEGER NOT NULL,
    key_fingerprint BLOB NOT NULL
);

CREATE TABLE databases (
    id INTEGER PRIMARY KEY,
    account INTEGER NOT NULL,
    name TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (account, name)
);

CREATE TABLE tables (
    id INTEGER PRIMARY KEY,
    account INTEGER NOT NULL,
    database_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    created_by TEXT NOT NULL,
    partition_set INTEGER NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (database_id, name)
);
CREATE INDEX tables_by_name ON tables (account, name, id);
CREATE INDEX tables_by_creation ON tables (account, created_at, id);
CREATE INDEX tables_by_update ON tables (account, updated_at, id);

-- Replaced versions only; the current one is in `tables`.
CREATE TABLE table_versions (
    table_id INTEGER NOT NULL,
    version INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (table_id, version)
);

-- `k0` identifies the partition, and `kN` files it under its key N: see `partitions::terms`.
CREATE TABLE partitions (
    spread SMALLINT NOT NULL,
    k0 BLOB NOT NULL,
    k1 BLOB,
    k2 BLOB,
    k3 BLOB,
    k4 BLOB,
    k5 BLOB,
    k6 BLOB,
    k7 BLOB,
    k8 BLOB,
    k9 BLOB,
    k10 BLOB,
    k11 BLOB,
    k12 BLOB,
    k13 BLOB,
    k14 BLOB,
    k15 BLOB,
    -- A copy of `k0` where a value holds a character that Glue's indexes refuse.
    reserved BLOB,
    body BLOB NOT NULL
);
CREATE UNIQUE INDEX partitions_k0 ON partitions (k0);
CREATE INDEX partitions_k1 ON partitions (k1) WHERE k1 IS NOT NULL;
CREATE INDEX partitions_k2 ON partitions (k2) WHERE k2 IS NOT NULL;
CREATE INDEX partitions_k3 ON partitions (k3) WHERE k3 IS NOT NULL;
CREATE INDEX partitions_k4 ON partitions (k4) WHERE k4 IS NOT NULL;
CREATE INDEX partitions_k5 ON partitions (k5) WHERE k5 IS NOT NULL;
CREATE INDEX partitions_k6 ON partitions (k6) WHERE k6 IS NOT NULL;
CREATE INDEX partitions_k7 ON partitions (k7) WHERE k7 IS NOT NULL;
CREATE INDEX partitions_k8 ON partitions (k8) WHERE k8 IS NOT NULL;
CREATE INDEX partitions_k9 ON partitions (k9) WHERE k9 IS NOT NULL;
CREATE INDEX partitions_k10 ON partitions (k10) WHERE k10 IS NOT NULL;
CREATE INDEX partitions_k11 ON partitions (k11) WHERE k11 IS NOT NULL;
CREATE INDEX partitions_k12 ON partitions (k12) WHERE k12 IS NOT NULL;
CREATE INDEX partitions_k13 ON partitions (k13) WHERE k13 IS NOT NULL;
CREATE INDEX partitions_k14 ON partitions (k14) WHERE k14 IS NOT NULL;
CREATE INDEX partitions_k15 ON partitions (k15) WHERE k15 IS NOT NULL;
CREATE INDEX partitions_reserved ON partitions (reserved) WHERE reserved IS NOT NULL;

-- What a table's partitions have in common.
CREATE TABLE partition_templates (
    table_id INTEGER NOT NULL,
    id INTEGER NOT NULL,
    digest BLOB NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (table_id, id),
    UNIQUE (digest)
);

CREATE TABLE partition_indexes (
    table_id INTEGER PRIMARY KEY,
    body BLOB NOT NULL
);

-- Partition 0 is the table itself.
CREATE TABLE column_statistics (
    table_id INTEGER NOT NULL,
    partition_id INTEGER NOT NULL,
    column_name TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (table_id, partition_id, column_name)
) WITHOUT ROWID;

CREATE TABLE functions (
    id INTEGER PRIMARY KEY,
    account INTEGER NOT NULL,
    database_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (database_id, name)
);
CREATE INDEX functions_by_name ON functions (account, name, id);

CREATE TABLE connections (
    id INTEGER PRIMARY KEY,
    account INTEGER NOT NULL,
    name TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    updated_by TEXT NOT NULL,
    sealed_body BLOB NOT NULL,
    UNIQUE (account, name)
);

-- Object 0 is the account's catalog.
CREATE TABLE tags (
    account INTEGER NOT NULL,
    object_id INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (account, object_id)
);

-- The name of the table or database is here so that a term's holders come in order of it.
CREATE TABLE search_terms (
    term BLOB NOT NULL,
    name TEXT NOT NULL,
    id INTEGER NOT NULL,
    PRIMARY KEY (term, name, id)
) WITHOUT ROWID;

CREATE TABLE garbage (
    id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    account INTEGER NOT NULL,
    resume_at BLOB NOT NULL,
    PRIMARY KEY (id, kind)
);
