-- The views whose change is being validated. `due_at` is when a node may take it: at once, or at the end of a lease.
CREATE TABLE view_validations (
    table_id INTEGER PRIMARY KEY,
    due_at INTEGER NOT NULL
);

-- Which tables and views were made from which. A view names its source, and a table has its id.
CREATE TABLE dependents (
    source TEXT NOT NULL,
    table_id INTEGER NOT NULL,
    PRIMARY KEY (source, table_id)
);
CREATE INDEX dependents_by_table ON dependents (table_id);
