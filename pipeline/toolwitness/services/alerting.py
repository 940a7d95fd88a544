"""Evaluating the alert rules, for the receivers that the settings name."""

from collections.abc import Callable

from toolwitness.alerts.alertmanager import Alertmanager
from toolwitness.alerts.delivery import Receiver
from toolwitness.alerts.evaluator import Evaluator
from toolwitness.alerts.standby import Standby, standby_file
from toolwitness.alerts.webhook import Webhook
from toolwitness.settings.model import Settings
from toolwitness.settings.projects import DEFAULT_PROJECT
from toolwitness.store.engine.database import Database


def site_of(settings: Settings, own_address: str) -> str:
    """Where a project's pages are."""
    return (settings.public_url or own_address) + f"/p/{settings.project}" * (settings.project != DEFAULT_PROJECT)


def evaluator(settings: Settings, database: Callable[[], Database], site: str) -> Evaluator:
    """`site` is where the messages' links lead."""

    receivers: list[Receiver] = []
    if settings.alert_webhook:
        receivers.append(Webhook(settings.alert_webhook, site))
    if settings.alertmanager:
        labels = {} if settings.project == DEFAULT_PROJECT else {"project": settings.project}
        receivers.append(Alertmanager(settings.alertmanager, site, labels))
    return Evaluator(database, receivers, Standby(standby_file(settings.store) if receivers else None))
