-- The number of a change's last event, counted without gaps in each account. 0 if it has none, and NULL until it is known.
ALTER TABLE changes ADD COLUMN last_event INTEGER;
CREATE INDEX changes_by_event ON changes (account, last_event, id);
