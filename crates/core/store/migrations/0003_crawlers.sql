-- `wake_at` is when some node must next look at the crawler: for its schedule, its events or its lease.
CREATE TABLE crawlers (
    id INTEGER PRIMARY KEY,
    account INTEGER NOT NULL,
    name TEXT NOT NULL,
    wake_at INTEGER NOT NULL,
    takes_events INTEGER NOT NULL,
    body BLOB NOT NULL,
    UNIQUE (account, name)
);
CREATE INDEX crawlers_by_wake ON crawlers (wake_at);
CREATE INDEX crawlers_by_mode ON crawlers (takes_events);

CREATE TABLE crawls (
    crawler_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    body BLOB NOT NULL,
    report TEXT NOT NULL,
    PRIMARY KEY (crawler_id, number)
);

-- What a crawler remembers of each folder. It can do without any of it, by reading the folder again.
CREATE TABLE crawl_notes (
    crawler_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (crawler_id, name)
) WITHOUT ROWID;

-- The folders in which something has changed. `serial` is new with each event.
CREATE TABLE crawl_events (
    crawler_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    serial INTEGER NOT NULL,
    PRIMARY KEY (crawler_id, name)
) WITHOUT ROWID;
