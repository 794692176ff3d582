-- Changes with every change to a policy, so that a node can tell whether what it remembers holds.
CREATE TABLE policy_stamp (
    id INTEGER PRIMARY KEY,
    stamp INTEGER NOT NULL
);
INSERT INTO policy_stamp VALUES (1, 0);

-- Accounts, roles, LF-Tags and the like, each kind under its own names: see `records.rs`.
-- Account -1 is the deployment.
CREATE TABLE records (
    kind TEXT NOT NULL,
    account INTEGER NOT NULL,
    name TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (kind, account, name)
);

-- `object_id` is a table, a database, or 0 for the account itself.
CREATE TABLE grants (
    id INTEGER PRIMARY KEY,
    account INTEGER NOT NULL,
    database_id INTEGER NOT NULL,
    object_id INTEGER NOT NULL,
    grantee TEXT NOT NULL,
    granted_in INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX grants_by_object ON grants (account, object_id, grantee, id);
CREATE INDEX grants_by_grantor ON grants (granted_in, grantee, id);
CREATE INDEX grants_by_database ON grants (database_id, grantee, object_id);

-- Where tables and databases point, or once did.
CREATE TABLE claims (
    location TEXT NOT NULL,
    object_id INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (location, object_id)
);
CREATE INDEX claims_by_object ON claims (object_id, location);
