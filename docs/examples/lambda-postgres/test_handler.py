"""Judges the handler by what the database holds afterwards."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from handler import Connection, Json, credit, handler


def item(key: str, account: str = "alice", amount: object = "0.10") -> Json:
    return {"key": key, "attempt": 1, "record": {"account": account, "amount": amount}}


def call(*items: Json) -> list[Json]:
    results: list[Json] = handler({"version": 1, "items": list(items)}, None)["results"]
    assert [r["key"] for r in results] == [i["key"] for i in items]
    return results


def state(db: Connection) -> tuple[int, str, str]:
    """The number of entries, and Alice's and Bob's balances."""
    [(entries,)] = db.execute("SELECT count(*) FROM entries")
    [(alice,), (bob,)] = db.execute("SELECT balance::text FROM accounts ORDER BY name")
    return entries, alice, bob


def blocked_backend(db: Connection) -> int:
    """Wait until a connection is waiting for a lock, and return its process id."""
    for _ in range(6000):
        if row := db.execute("SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'").fetchone():
            return int(row[0])
        time.sleep(0.01)
    raise AssertionError("nothing waited")


def test_a_replay_changes_nothing_and_gets_the_same_reply(db: Connection) -> None:
    request = json.loads((Path(__file__).parent.parent / "lambda-request.json").read_text())
    first = handler(request, None)
    assert [r["class"] for r in first["results"]] == ["success", "success"]
    assert handler(request, None) == first
    assert state(db) == (2, "12.50", "0.10")


def test_racing_calls_apply_each_item_once(db: Connection) -> None:
    items = [item(f"k{i}", ("alice", "bob")[i % 2]) for i in range(100)]
    orders = [random.Random(seed).sample(items, len(items)) for seed in range(4)] * 2
    with ThreadPoolExecutor(len(orders)) as pool:
        results = [r for results in pool.map(lambda order: call(*order), orders) for r in results]
    assert {r["class"] for r in results} == {"success"}
    assert len({(r["key"], r["reply"]["entry"]) for r in results}) == 100
    assert state(db) == (100, "5.00", "5.00")


@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_a_replay_waits_for_the_attempt_that_is_still_running(db: Connection, ending: str) -> None:
    with ThreadPoolExecutor() as pool, psycopg.connect() as first:
        credit(first, "k", "alice", "0.10")
        replay = pool.submit(call, item("k"))
        blocked_backend(db)
        getattr(first, ending)()
        assert replay.result()[0]["class"] == "success"
    assert state(db) == (1, "0.10", "0")


def test_a_connection_lost_between_the_two_writes_leaves_neither(db: Connection) -> None:
    items = item("k1", "bob"), item("k2", "alice"), item("k3", "bob")
    with ThreadPoolExecutor() as pool, psycopg.connect() as other:
        other.execute("SELECT FROM accounts WHERE name = 'alice' FOR NO KEY UPDATE")
        attempt = pool.submit(call, *items)
        db.execute("SELECT pg_terminate_backend(%s)", (blocked_backend(db),))
        assert [r["class"] for r in attempt.result()] == ["success", "transient", "transient"]
    assert state(db) == (1, "0", "0.10")
    assert {r["class"] for r in call(*items)} == {"success"}
    assert state(db) == (3, "0.10", "0.20")


@pytest.mark.parametrize(
    ("account", "amount"),
    [("carol", "1"), ("alice'; DROP TABLE entries; --", "1"), ("a\0", "1"), ("alice", "-5"), ("alice", "NaN"), ("alice", 0.1)],
)
def test_a_bad_record_is_refused_alone_and_leaves_no_key(db: Connection, account: str, amount: object) -> None:
    assert [r["class"] for r in call(item("bad", account, amount), item("good"))] == ["permanent", "success"]
    assert state(db) == (1, "0.10", "0")


def test_a_database_that_is_down_applied_nothing(db: Connection, monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.setenv("PGHOST", str(tmp_path))
    [result] = call(item("k"))
    assert (result["class"], result["applied"]) == ("transient", False)
    assert state(db) == (0, "0", "0")
