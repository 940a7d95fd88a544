"""A store's public views, and what they hold."""

from toolwitness.store import open_store

_COLUMNS = """
    SELECT table, name, type FROM system.columns WHERE database = currentDatabase() AND table IN (
        SELECT name FROM system.tables WHERE database = currentDatabase() AND engine = 'View'
            AND NOT startsWith(comment, 'Internal'))
    ORDER BY table, position"""


def columns_of(database):
    views = {}
    for view, name, type in database.rows(_COLUMNS):
        views.setdefault(view, {})[name] = type
    return views


def contents_of(location):
    """Each view's rows, sorted, less the one column that follows the clock."""
    with open_store(str(location), create=False) as store:
        return {
            view: sorted(b"".join(store.database.export(_select(view, columns), "TSV")).splitlines())
            for view, columns in columns_of(store.database).items()
        }


def _select(view, columns):
    return f"SELECT {', '.join(f'`{name}`' for name in columns if name != 'age_seconds')} FROM {view}"
