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
