"""The sessions that were signed out. They are in the store, so that every `serve` refuses a copy of their cookies."""

from hashlib import sha256

from toolwitness.store.engine.database import Database, insert_rows


def add_sign_out(database: Database, session: str) -> None:
    insert_rows(database, "stored_sign_outs", [{"session": _digest(session)}])


def is_signed_out(database: Database, session: str) -> bool:
    query = "SELECT 1 FROM stored_sign_outs WHERE session = %(session)s LIMIT 1"
    return bool(list(database.rows(query, {"session": _digest(session)})))


def _digest(session: str) -> str:
    return sha256(session.encode(errors="replace")).hexdigest()
