"""`toolwitness alerts`. What is slow to load is imported when it runs."""

import time
from contextlib import ExitStack

import click

from toolwitness.cli import options
from toolwitness.errors import UserError
from toolwitness.events.times import to_rfc3339
from toolwitness.events.values import counted, excerpt
from toolwitness.store import open_store
from toolwitness.store.engine.database import Database
from toolwitness.store.writes.alerts import Episode
from toolwitness.terminal import say, styled, write_json_lines


@click.command("alerts")
@options.store
@options.as_json("Print the firing alerts, one JSON object a line.")
@click.option("--test", is_flag=True, help="Only send a test alert to each receiver.")
def command(store: str | None, as_json: bool, test: bool) -> None:
    """Evaluate the alert rules once, and notify.

    It prints what fires, and tells the receivers in the settings alert_webhook and alertmanager. `serve` does the
    same each minute.

    Exits 0 if nothing fires, 1 if something does, and 2 if the rules could not be evaluated or a delivery failed.
    """
    from toolwitness.alerts.delivery import FLOOD, IN_FULL, folded, link
    from toolwitness.services.alerting import evaluator, send_test_alert

    settings = options.one_project(store=store)
    site = settings.site()
    if test:
        _tell(send_test_alert(settings, time.time_ns() // 1000))
        return
    with ExitStack() as cleanup:

        def database() -> Database:
            return cleanup.enter_context(open_store(settings.store, create=False)).database

        firing, failures = evaluator(settings, database, site).run()
    if as_json:
        write_json_lines(_as_json(episode, link(site, episode)) for episode in firing)
    else:
        in_full = IN_FULL if len(firing) > FLOOD else FLOOD
        for episode in firing[:in_full]:
            _explain(episode, link(site, episode))
        for title, count, agents in folded(firing[in_full:]):
            say(styled(f"{count:,} more: {title}" + f" ({agents})" * bool(agents)))
        if firing[in_full:]:
            say(styled(f"All of them are at {site}/, and in --json."))
        if firing or not failures:
            say(f"{counted(len(firing), 'alert')} firing." if firing else "No alert is firing.")
    if failures:
        raise UserError("\n".join(failures))
    raise SystemExit(1 if firing else 0)


def _tell(failures: dict[str, str | None]) -> None:
    for name in (name for name, failure in failures.items() if not failure):
        say(f"The {name} took the test alert.")
    if failed := [f"The {name} did not take the test alert: {why}." for name, why in failures.items() if why]:
        raise UserError("\n".join(failed))


def _as_json(episode: Episode, url: str) -> dict[str, object]:
    wording = {name: getattr(episode, name) for name in ("id", "rule", "title", "labels", "summary", "action")}
    return wording | {"fired_at": to_rfc3339(episode.fired_at), "url": url}


def _explain(episode: Episode, url: str) -> None:
    from toolwitness.alerts.delivery import shown_labels

    labels = (styled(f"{name} {excerpt(value, 100)}") for name, value in shown_labels(episode).items())
    say(styled(episode.title, fg="red", bold=True), *labels)
    say("", styled(excerpt(episode.summary, 1000)))
    if episode.clear_since:
        say("", "It is clear now, and resolves if it stays so for a few minutes.")
    say("", styled(episode.action))
    say("", styled(url, dim=True))
    say()
