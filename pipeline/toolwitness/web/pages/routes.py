"""The pages' addresses."""

from functools import partial

from toolwitness.web.access import Rule, anyone
from toolwitness.web.app import Route
from toolwitness.web.desk import Desk
from toolwitness.web.pages.conversation import get_conversation
from toolwitness.web.pages.decisions import post_decision
from toolwitness.web.pages.finding import get_finding
from toolwitness.web.pages.overview import get_overview
from toolwitness.web.pages.queue import get_queue
from toolwitness.web.pages.rendering import get_static


def page_routes(desk: Desk, rule: Rule) -> list[Route]:
    return [
        Route("GET", "/", rule, partial(get_overview, desk)),
        Route("GET", "/queue", rule, partial(get_queue, desk)),
        Route("GET", "/findings/{id}", rule, partial(get_finding, desk)),
        Route("GET", "/conversation", rule, partial(get_conversation, desk)),
        Route("POST", "/decisions", rule, partial(post_decision, desk)),
        Route("GET", "/static/{name}", anyone, get_static),
    ]
