"""Large stores for benchmarks."""

from toolwitness.audit.auditor import wall_clock
from toolwitness.demo import load_week
from toolwitness.events.times import HOUR
from toolwitness.store.writes.statuses import set_status

_COPIES_PER_INSERT = 10


def multiplied_week(store, findings):
    """The demo week, with its findings copied into further conversations; one block in ten is reviewed."""
    database = store.database
    load_week(store.audit, wall_clock())
    [(week,)] = database.rows("SELECT count() FROM findings")
    copies = -(-findings // week) - 1
    for first in range(0, copies, _COPIES_PER_INSERT):
        database.command(f"""
            INSERT INTO stored_findings
            SELECT f.* REPLACE (
                lower(hex(sipHash128(f.id, number))) AS id,
                concat('copy-', toString(number), '-', f.conversation) AS conversation,
                if(f.caused_by IS NULL, NULL, lower(hex(sipHash128(f.caused_by, number)))) AS caused_by)
            FROM (SELECT * FROM stored_findings FINAL WHERE NOT startsWith(conversation, 'copy-')) AS f
            CROSS JOIN numbers({first}, {min(_COPIES_PER_INSERT, copies - first)}) AS n""")
    database.command(
        """
        INSERT INTO stored_reviews
            (finding, reviewer, time, decision, note, conversation, `check`, verdict, reason, seen)
        SELECT id, 'synthetic', now64(6), if(cityHash64(id, 1) %% 8 = 0, 'incorrect', 'correct'), '', conversation,
            `check`, verdict, reason, '{}'
        FROM findings WHERE verdict = 'blocked' AND cityHash64(id) %% %(one_in)s = 0""",
        {"one_in": 10},
    )
    # The largest problems get statuses, since a fix costs a search for its regression.
    largest = [name for (name,) in database.rows("SELECT id FROM problems ORDER BY findings DESC LIMIT 6")]
    for name, status in zip(largest, ["fixed", "muted", "acknowledged"] * 2, strict=True):
        set_status(database, name, status, by="synthetic", now=wall_clock() - 72 * HOUR)
    [(total,)] = database.rows("SELECT count() FROM findings")
    return total
