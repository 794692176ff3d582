-- `due_at` is when the row next needs looking at: the end of its lease, of its results, or of itself.
CREATE TABLE queries (
    id TEXT PRIMARY KEY,
    account INTEGER NOT NULL,
    work_group TEXT NOT NULL,
    submitted_at INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX queries_by_time ON queries (account, work_group, submitted_at, id);
CREATE INDEX queries_by_due ON queries (due_at);

-- The results that have no file, in pieces of one length.
CREATE TABLE query_results (
    query_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (query_id, number)
);
