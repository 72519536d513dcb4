"""Runs a real PostgreSQL server, from POSTGRES_BIN, on a private socket."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psycopg
import pytest

from handler import Connection


@pytest.fixture(scope="session")
def server() -> Iterator[None]:
    programs = Path(os.environ["POSTGRES_BIN"])
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL does not run as root
    with tempfile.TemporaryDirectory(prefix="sluice-pg-") as home, pytest.MonkeyPatch.context() as patch:
        # Nothing in the caller's shell may point the tests at another database.
        for name in [name for name in os.environ if name.startswith("PG")]:
            patch.delenv(name)
        for name, value in {"PGHOST": home, "PGDATA": f"{home}/data", "PGUSER": "test", "PGDATABASE": "postgres"}.items():
            patch.setenv(name, value)
        if user:
            shutil.chown(home, user)

        def run(program: str, *args: str) -> None:
            subprocess.run([programs / program, *args], check=True, user=user, cwd=home)

        run("initdb", "--username=test", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8")
        run("pg_ctl", "start", "--wait", f"--log={home}/log", f"--options=-c listen_addresses= -c fsync=off -k {home}")
        try:
            yield
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


@pytest.fixture
def db(server: None) -> Iterator[Connection]:
    with psycopg.connect(autocommit=True) as connection:
        connection.execute("DROP TABLE IF EXISTS entries, accounts")
        connection.execute(Path(__file__).with_name("schema.sql").read_bytes())
        connection.execute("INSERT INTO accounts (name) VALUES ('alice'), ('bob')")
        yield connection
