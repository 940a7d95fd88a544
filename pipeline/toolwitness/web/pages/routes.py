"""The pages' addresses."""

from toolwitness.web.pages.caps import get_caps
from toolwitness.web.pages.compare import get_comparison
from toolwitness.web.pages.conversation import get_conversation
from toolwitness.web.pages.decisions import post_decision
from toolwitness.web.pages.finding import get_finding
from toolwitness.web.pages.full_text import get_message, get_passage, get_picture
from toolwitness.web.pages.overview import get_overview, get_reasons
from toolwitness.web.pages.problems import get_problem, get_problems, post_status
from toolwitness.web.pages.queue import get_queue
from toolwitness.web.pages.search import get_conversations
from toolwitness.web.projects import ProjectRoute

PAGE_ROUTES = [
    ProjectRoute("GET", "/", "viewer", get_overview),
    ProjectRoute("GET", "/reasons", "viewer", get_reasons),
    ProjectRoute("GET", "/problems", "viewer", get_problems),
    ProjectRoute("GET", "/problems/{id}", "viewer", get_problem),
    ProjectRoute("POST", "/problems/{id}/statuses", "reviewer", post_status),
    ProjectRoute("GET", "/queue", "viewer", get_queue),
    ProjectRoute("GET", "/findings/{id}", "viewer", get_finding),
    ProjectRoute("GET", "/conversation", "viewer", get_conversation),
    ProjectRoute("GET", "/conversations", "viewer", get_conversations),
    ProjectRoute("GET", "/caps", "viewer", get_caps),
    ProjectRoute("GET", "/compare", "viewer", get_comparison),
    ProjectRoute("GET", "/conversation/message", "viewer", get_message),
    ProjectRoute("GET", "/conversation/picture", "viewer", get_picture),
    ProjectRoute("GET", "/findings/{id}/passage", "viewer", get_passage),
    ProjectRoute("POST", "/decisions", "reviewer", post_decision),
]
