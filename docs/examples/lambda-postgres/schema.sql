CREATE TABLE accounts (
    name    text PRIMARY KEY,
    balance numeric NOT NULL DEFAULT 0 CHECK (balance >= 0)
);

CREATE TABLE entries (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- This constraint is what makes the handler exactly-once.
    idempotency_key text NOT NULL UNIQUE,
    account         text NOT NULL REFERENCES accounts,
    amount          numeric NOT NULL
);
