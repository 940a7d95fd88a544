"""Erasing conversations, by their names or their users'."""

from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

from toolwitness.errors import NotFound, UserError
from toolwitness.events.values import excerpt
from toolwitness.services.caller import Caller
from toolwitness.services.masking import Spellings
from toolwitness.store.engine.database import Database
from toolwitness.store.maintenance.users import belongings_of, forget_user, unreadable_of
from toolwitness.store.writes.erasures import Erased, erase, erasures_of, held


class ErasurePlan(NamedTuple):
    conversations: set[str]
    users: list[str]  # in each way that the store spells them
    doubts: dict[str, str]  # other conversations that may have to go too, each with the cause


def plan_erasure(
    caller: Caller, stored_as: Spellings, conversations: Collection[str], users: Collection[str]
) -> ErasurePlan:
    database, doubts = caller.database, dict[str, str]()
    if doubt := stored_as.doubt([*conversations, *users]):
        raise UserError(f"{doubt} Nothing was erased.")
    spellings = stored_as.of(conversations)
    wanted = set(chain.from_iterable(spellings.values()))
    names = held(database, wanted) | erasures_of(database, wanted).keys()
    if unknown := [name for name, spelled in spellings.items() if names.isdisjoint(spelled)]:
        raise NotFound(f"The store has no conversation {excerpt(min(unknown))!r}. Nothing was erased.")
    spelled_users = stored_as.of(users)
    for user, spelled in spelled_users.items():
        names |= _of_user(database, user, spelled, doubts)
    names |= unreadable_of(database, names)
    doubts = {name: cause for name, cause in doubts.items() if name not in names}
    return ErasurePlan(names, list(chain.from_iterable(spelled_users.values())), doubts)


def carry_out(caller: Caller, plan: ErasurePlan) -> Erased:
    erased = erase(caller.database, plan.conversations, by=caller.name, now=caller.now)
    for user in () if plan.doubts else plan.users:
        forget_user(caller.database, user)
    return erased


def _of_user(database: Database, user: str, spellings: list[str], doubts: dict[str, str]) -> set[str]:
    found = [belongings_of(database, each) for each in spellings]
    for each in found:
        doubts |= each.doubtful
    if any(each.conversations or each.doubtful for each in found):
        return {name for each in found for name in each.conversations}
    raise UserError(
        f"No stored event names the user {excerpt(user)!r}. Nothing was erased. "
        "If an erasure of this user was interrupted, `toolwitness verify` names the conversations to erase."
    )
