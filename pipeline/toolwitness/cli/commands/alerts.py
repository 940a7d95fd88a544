"""`toolwitness alerts`. What is slow to load is imported when it runs."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from toolwitness.cli import options
from toolwitness.cli.defaults import DEFAULT_PORT
from toolwitness.events.times import to_rfc3339
from toolwitness.events.values import excerpt
from toolwitness.output.terminal import CommandError, counted, say, styled, write_json_lines
from toolwitness.settings.sources import Settings, load_settings
from toolwitness.store import open_store
from toolwitness.store.engine.database import Database
from toolwitness.store.errors import StoreError
from toolwitness.store.writes.alerts import Episode

if TYPE_CHECKING:
    from toolwitness.alerts.evaluator import Evaluator


@click.command("alerts")
@options.store
@click.option("--json", "as_json", is_flag=True, help="Print the firing alerts, one JSON object a line.")
def command(store: str | None, as_json: bool) -> None:
    """Evaluate the alert rules once, and notify.

    It prints what fires, and tells the receivers in the settings alert_webhook and alertmanager. `serve` does the
    same each minute.

    Exits 0 if nothing fires, 1 if something does, and 2 if the rules could not be evaluated or a delivery failed.
    """
    from toolwitness.alerts.delivery import link

    settings = load_settings(store=store)
    site = settings.public_url or f"http://127.0.0.1:{DEFAULT_PORT}"
    with ExitStack() as cleanup:

        def database() -> Database:
            return cleanup.enter_context(open_store(settings.store, create=False)).database

        firing, failures = evaluator(settings, database, site).run()
    if as_json:
        write_json_lines(_as_json(episode, link(site, episode)) for episode in firing)
    else:
        for episode in firing:
            _explain(episode, link(site, episode))
        if firing or not failures:
            say(f"{counted(len(firing), 'alert')} firing." if firing else "No alert is firing.")
    if failures:
        raise CommandError("\n".join(failures))
    raise SystemExit(1 if firing else 0)


def evaluator(settings: Settings, database: Callable[[], Database], site: str) -> "Evaluator":
    """`site` is where the messages' links lead."""
    from toolwitness.alerts.alertmanager import Alertmanager
    from toolwitness.alerts.delivery import Receiver
    from toolwitness.alerts.evaluator import Evaluator
    from toolwitness.alerts.standby import Standby, standby_file
    from toolwitness.alerts.webhook import Webhook

    receivers: list[Receiver] = []
    if settings.alert_webhook:
        receivers.append(Webhook(settings.alert_webhook, site))
    if settings.alertmanager:
        receivers.append(Alertmanager(settings.alertmanager, site))
    try:
        return Evaluator(database, receivers, Standby(standby_file(settings.store) if receivers else None))
    except StoreError as error:
        raise CommandError(str(error)) from error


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
