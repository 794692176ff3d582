-- What guards the files of a dropped table. `due_at` is when to look whether they are still there.
CREATE TABLE dropped_tables (
    id INTEGER PRIMARY KEY,
    due_at INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX dropped_tables_by_due ON dropped_tables (due_at);

-- 1 where the table has been dropped, or has moved further in.
ALTER TABLE claims ADD COLUMN is_left INTEGER NOT NULL DEFAULT 0;
CREATE INDEX claims_left ON claims (location) WHERE is_left = 1;

-- Numbers the ends of writes in the order of their commits.
CREATE TABLE write_counter (
    id INTEGER PRIMARY KEY,
    value INTEGER NOT NULL
);
INSERT INTO write_counter VALUES (1, 0);

-- The queries that put files among a table's. `ended` is from the counter, and the largest integer while
-- its files must not be read. `failed_at` is 0 unless it has failed.
CREATE TABLE writes (
    id TEXT PRIMARY KEY,
    ended INTEGER NOT NULL,
    failed_at INTEGER NOT NULL,
    due_at INTEGER NOT NULL
);
CREATE INDEX writes_by_end ON writes (ended);
CREATE INDEX writes_by_due ON writes (due_at);

CREATE TABLE write_folders (
    write_id TEXT NOT NULL,
    location TEXT NOT NULL,
    PRIMARY KEY (write_id, location)
);

-- The folders that are being compacted. `due_at` is the end of a lease, or when to take the next step.
CREATE TABLE compactions (
    id TEXT PRIMARY KEY,
    table_id INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX compactions_by_table ON compactions (table_id);
CREATE INDEX compactions_by_due ON compactions (due_at);
