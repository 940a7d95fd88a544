"""Projects: their names, their members' roles, and where their stores are."""

from pathlib import PurePath
from typing import Literal, TypeAlias, get_args

DEFAULT_PROJECT = "default"
DATABASE = "toolwitness"
PROJECTS_FOLDER = "toolwitness.projects"  # in an embedded store's folder
GROUP = "group:"  # begins a member that is a group

Role: TypeAlias = Literal["viewer", "reviewer", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)  # each may do all that those before it may


def store_of(store: str, project: str) -> str:
    """A project's store, given that of `default`: another database of the same engine or server."""
    if "://" not in store:
        return str(PurePath(store, PROJECTS_FOLDER, project))
    scheme, _, rest = store.partition("://")
    server, _, database = rest.partition("/")
    return f"{scheme}://{server}/{database.strip('/') or DATABASE}_{project}"
