"""The pages' addresses."""

from functools import partial

from toolwitness.web.access import Rule, anyone
from toolwitness.web.app import Route
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.pages.caps import get_caps
from toolwitness.web.pages.compare import get_comparison
from toolwitness.web.pages.conversation import get_conversation
from toolwitness.web.pages.decisions import post_decision
from toolwitness.web.pages.finding import get_finding
from toolwitness.web.pages.full_text import get_message, get_passage, get_picture
from toolwitness.web.pages.overview import get_overview, get_reasons
from toolwitness.web.pages.problems import get_problem, get_problems, post_status
from toolwitness.web.pages.queue import get_queue
from toolwitness.web.pages.rendering import get_static
from toolwitness.web.pages.search import get_conversations


def page_routes(store: AsyncStore, rule: Rule) -> list[Route]:
    return [
        Route("GET", "/", rule, partial(get_overview, store)),
        Route("GET", "/reasons", rule, partial(get_reasons, store)),
        Route("GET", "/problems", rule, partial(get_problems, store)),
        Route("GET", "/problems/{id}", rule, partial(get_problem, store)),
        Route("POST", "/problems/{id}/statuses", rule, partial(post_status, store)),
        Route("GET", "/queue", rule, partial(get_queue, store)),
        Route("GET", "/findings/{id}", rule, partial(get_finding, store)),
        Route("GET", "/conversation", rule, partial(get_conversation, store)),
        Route("GET", "/conversations", rule, partial(get_conversations, store)),
        Route("GET", "/caps", rule, partial(get_caps, store)),
        Route("GET", "/compare", rule, partial(get_comparison, store)),
        Route("GET", "/conversation/message", rule, partial(get_message, store)),
        Route("GET", "/conversation/picture", rule, partial(get_picture, store)),
        Route("GET", "/findings/{id}/passage", rule, partial(get_passage, store)),
        Route("POST", "/decisions", rule, partial(post_decision, store)),
        Route("GET", "/static/{name}", anyone, get_static),
    ]
