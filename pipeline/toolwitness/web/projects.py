"""The projects of one site, and who may do what in each."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import hdrs, web

from toolwitness.settings.projects import GROUP, ROLES, Role
from toolwitness.stream.senders import Senders
from toolwitness.web.access import Identity
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.refusals import Refusal

PREFIX = "/p/{project}"
# Agents' text is escaped, so only a template can have written this. The site's own addresses are in no project.
_LINK = re.compile(rb'\b((?:href|action|formaction|src)=")(?=/)(?!/(?:p/|static/|sign-|reviewer))')


class Project(NamedTuple):
    name: str
    store: AsyncStore
    senders: Senders
    members: Mapping[str, Role] | None = None  # None makes every reviewer with a token an admin
    import_flags: str = ""  # those that make `import` write to it; empty if it must be sent here

    def role_of(self, identity: Identity, token_names: Sequence[str]) -> Role | None:
        if not identity.is_named or (self.members is None and identity.kind == "reviewer"):
            return "admin"
        members = self.members or {}
        if identity.kind == "reviewer":
            return members.get(identity.name)
        own = [
            role for name, role in members.items() if name.lower() == identity.name.lower() and name not in token_names
        ]
        return max(
            [*own, *filter(None, (members.get(GROUP + each) for each in identity.groups))],
            key=ROLES.index,
            default=None,
        )


class ProjectRoute(NamedTuple):
    """A route that every project has."""

    method: str
    path: str
    role: Role  # the least that may use it
    handler: Callable[[AsyncStore, web.Request], Awaitable[web.StreamResponse]]


class Membership(NamedTuple):
    """Where a request is, and what its sender may do there."""

    project: Project
    role: Role
    base: str  # of its addresses
    choices: dict[str, str]  # the base of each project that the sender is in

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


MEMBERSHIP = web.RequestKey("membership", Membership)


class Projects:
    """The first is at the top of the site, and also under its name like the others."""

    def __init__(self, projects: Sequence[Project], token_names: Sequence[str]) -> None:
        self._projects, self._token_names = {each.name: each for each in projects}, token_names
        self._first = projects[0].name

    def enter(self, request: web.Request, identity: Identity, needed: Role) -> None:
        """Set the request's MEMBERSHIP, or refuse. A project is not there for those who are not in it."""
        roles = {
            name: role for name, each in self._projects.items() if (role := each.role_of(identity, self._token_names))
        }
        choices = {name: "" if name == self._first else PREFIX.format(project=name) for name in roles}
        if (name := request.path.split("/")[2] if request.path.startswith("/p/") else self._first) not in roles:
            if request.path == "/" and choices:
                raise web.HTTPSeeOther(f"{next(iter(choices.values()))}/")
            advice = "Check its spelling." if roles else f"You are signed in as {identity.name}, who has no access yet."
            raise Refusal(HTTPStatus.NOT_FOUND, f"There is nothing at this address. {advice}")
        request[MEMBERSHIP] = membership = Membership(self._projects[name], roles[name], choices[name], choices)
        if not membership.may(needed):
            raise Refusal(HTTPStatus.FORBIDDEN, f"This needs the role {needed}, and yours is {membership.role}.")


def keep_inside(request: web.Request, response: web.StreamResponse) -> None:
    """Pages are written as if their project were the whole site. This moves their links and redirects under it."""
    if not (base := MEMBERSHIP in request and request[MEMBERSHIP].base):
        return
    if not (onward := response.headers.get(hdrs.LOCATION, "/p/")).startswith("/p/"):
        response.headers[hdrs.LOCATION] = base + onward
    if isinstance(response, web.Response) and response.content_type == "text/html" and isinstance(response.body, bytes):
        response.body = _LINK.sub(rb"\1" + base.encode(), response.body)
