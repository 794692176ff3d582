-- `changes` is the whole audit: see `audit.rs` for its kinds of row.
ALTER TABLE changes ADD COLUMN kind INTEGER NOT NULL DEFAULT 0;
CREATE INDEX changes_by_time ON changes (account, recorded_at, id);

-- The receivers that some node has named. `id` is a digest, because a URL can hold a secret.
CREATE TABLE webhooks (
    id TEXT PRIMARY KEY,
    named_at INTEGER NOT NULL,
    holder INTEGER NOT NULL,
    held_until INTEGER NOT NULL
);

-- The changes that a receiver has not taken yet. A row goes when it has, so none can be skipped.
CREATE TABLE outbox (
    webhook TEXT NOT NULL,
    id INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (webhook, id)
);

-- `name` is empty once it is deleted. `due_at` is when a node must next look at it.
CREATE TABLE stacks (
    id TEXT PRIMARY KEY,
    account INTEGER NOT NULL,
    name TEXT NOT NULL,
    due_at INTEGER NOT NULL,
    sealed_body BLOB NOT NULL
);
CREATE INDEX stacks_by_name ON stacks (account, name);
CREATE INDEX stacks_by_account ON stacks (account, id);
CREATE INDEX stacks_by_due ON stacks (due_at);
