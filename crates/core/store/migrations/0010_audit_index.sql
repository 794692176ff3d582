-- Finds rows of `changes` by what they name. `resource` is a digest: see `audit_index.rs`.
CREATE TABLE audit_index (
    account INTEGER NOT NULL,
    resource INTEGER NOT NULL,
    recorded_at INTEGER NOT NULL,
    change_id INTEGER NOT NULL,
    PRIMARY KEY (account, resource, recorded_at, change_id)
) WITHOUT ROWID;
