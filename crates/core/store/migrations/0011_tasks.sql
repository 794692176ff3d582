-- Background work. `due_at` is when a node may take it: its start, or the end of a lease.
-- `epoch` names the lease, and is 0 while nobody holds one. `attempts` counts the leases since the last success.
CREATE TABLE tasks (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    due_at INTEGER NOT NULL,
    epoch INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE INDEX tasks_by_due ON tasks (kind, due_at);

INSERT INTO tasks SELECT 'crawl', '' || id, wake_at, 0, 0 FROM crawlers WHERE wake_at < 9223372036854775807;
DROP INDEX crawlers_by_wake;
ALTER TABLE crawlers DROP COLUMN wake_at;

INSERT INTO tasks SELECT 'view_validation', '' || table_id, due_at, 0, 0 FROM view_validations;
DROP TABLE view_validations;

INSERT INTO tasks SELECT 'stack', id, due_at, 0, 0 FROM stacks WHERE due_at < 9223372036854775807;
DROP INDEX stacks_by_due;
ALTER TABLE stacks DROP COLUMN due_at;

INSERT INTO tasks SELECT 'compaction', id, due_at, 0, 0 FROM compactions;
DROP INDEX compactions_by_due;
ALTER TABLE compactions DROP COLUMN due_at;

ALTER TABLE webhooks DROP COLUMN holder;
ALTER TABLE webhooks DROP COLUMN held_until;

-- What the last scheduled doctor found, for the metrics of every node.
CREATE TABLE doctor_findings (
    kind TEXT PRIMARY KEY,
    count INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
);
