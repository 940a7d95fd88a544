"""Evaluating the alert rules, for the receivers that the settings name."""

from collections.abc import Callable

from toolwitness.alerts.alertmanager import Alertmanager
from toolwitness.alerts.delivery import DeliveryError, Receiver, post
from toolwitness.alerts.evaluator import Evaluator
from toolwitness.alerts.standby import Standby, standby_file
from toolwitness.alerts.webhook import Webhook
from toolwitness.errors import UserError
from toolwitness.events.times import Micros
from toolwitness.settings.model import Settings
from toolwitness.settings.projects import DEFAULT_PROJECT
from toolwitness.store.engine.database import Database
from toolwitness.store.writes.alerts import Episode


def evaluator(settings: Settings, database: Callable[[], Database], site: str) -> Evaluator:
    """`site` is where the messages' links lead."""
    receivers = _receivers(settings, site)
    return Evaluator(database, receivers, Standby(standby_file(settings.store) if receivers else None))


def send_test_alert(settings: Settings, now: Micros) -> dict[str, str | None]:
    """By receiver, why it failed. Nothing is stored."""
    if not (receivers := _receivers(settings, settings.site())):
        raise UserError("There is nobody to tell. Set alert_webhook or alertmanager in toolwitness.toml.")
    episode = Episode(
        id="test",
        rule="test",
        title="This is a test alert",
        labels={},
        summary="Somebody ran toolwitness alerts --test.",
        action="Nothing needs to be done.",
        path="/",
        fired_at=now,
        told={each.name: "nothing" for each in receivers},
    )
    failures = dict[str, str | None]((each.name, None) for each in receivers)
    for receiver in receivers:
        try:
            for message in receiver.messages([episode], now):
                post(receiver.url, message.body)
        except DeliveryError as error:
            failures[receiver.name] = str(error)
    return failures


def _receivers(settings: Settings, site: str) -> list[Receiver]:
    receivers: list[Receiver] = []
    if settings.alert_webhook:
        receivers.append(Webhook(settings.alert_webhook, site))
    if settings.alertmanager:
        labels = {} if settings.project == DEFAULT_PROJECT else {"project": settings.project}
        receivers.append(Alertmanager(settings.alertmanager, site, labels))
    return receivers
