CREATE SEQUENCE object_ids;
CREATE SEQUENCE partition_ids;

-- Ids commit out of order, so a reader needs `transaction_id` to know that it has missed no row.
CREATE TABLE changes (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    transaction_id XID8 NOT NULL DEFAULT pg_current_xact_id(),
    account BIGINT NOT NULL,
    recorded_at BIGINT NOT NULL,
    body BYTEA NOT NULL
);
