"""A Lambda sink that credits each record to an account in PostgreSQL, exactly once.

Sluice may send an item again, even while the first attempt is still running. The
item's key is stored in the same transaction as its effect, under a unique
constraint, so both are there or neither is.

The connection is set by libpq's variables: PGHOST, PGDATABASE, PGUSER and so on.
"""

import re
from typing import Any

import psycopg
from psycopg.rows import TupleRow

Json = dict[str, Any]
Connection = psycopg.Connection[TupleRow]

AMOUNT = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def handler(event: Json, _context: object) -> Json:
    """Answer one call from Sluice with a result for each of its items."""
    if event["version"] != 1:
        raise ValueError(f"unknown request version {event['version']}")
    items = event["items"]
    try:
        # One connection a call, so the downstream's in_flight bounds connections too.
        connection = psycopg.connect(autocommit=True, connect_timeout=5)
    except psycopg.OperationalError:
        down = {"class": "transient", "applied": False, "message": "no connection to the database"}
        return {"results": [{"key": item["key"], **down} for item in items]}
    with connection:
        return {"results": [{"key": item["key"], **deliver(connection, item)} for item in items]}


def deliver(connection: Connection, item: Json) -> Json:
    """Apply one item in a transaction of its own, so that a bad one spoils no other."""
    account, amount = item["record"].get("account"), item["record"].get("amount")
    # A JSON number would have become a float on its way here, so only text is taken.
    if not (isinstance(account, str) and isinstance(amount, str) and AMOUNT.fullmatch(amount)):
        return {"class": "permanent", "message": "needs an account and a plain decimal amount, both as text"}
    try:
        with connection.transaction():
            entry = credit(connection, item["key"], account, amount)
    except (psycopg.DataError, psycopg.IntegrityError) as error:
        return {"class": "permanent", "message": str(error)}
    except psycopg.OperationalError as error:
        # The commit may have landed. If it did, the next attempt finds the key.
        return {"class": "transient", "message": str(error)}
    return {"class": "success", "reply": {"entry": entry}}


def credit(connection: Connection, key: str, account: str, amount: str) -> int:
    """Return the id of the key's entry, which is made unless it already exists."""
    # If another attempt holds this key uncommitted, the insert waits to see how that ends.
    inserted = connection.execute(
        "INSERT INTO entries (idempotency_key, account, amount) VALUES (%s, %s, %s) ON CONFLICT (idempotency_key) DO NOTHING",
        (key, account, amount),
    ).rowcount
    if inserted:
        connection.execute("UPDATE accounts SET balance = balance + %s WHERE name = %s", (amount, account))
    [(entry,)] = connection.execute("SELECT id FROM entries WHERE idempotency_key = %s", (key,))
    return int(entry)
