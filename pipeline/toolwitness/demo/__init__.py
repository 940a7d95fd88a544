"""A synthetic week of agent traffic, for trying the product with no agent at hand."""

from toolwitness.demo.loading import WeekPresent, holds_only_the_week, load_week
from toolwitness.demo.reviews import review_week
from toolwitness.demo.statuses import triage_week
from toolwitness.demo.week import INCIDENT

__all__ = ["INCIDENT", "WeekPresent", "holds_only_the_week", "load_week", "review_week", "triage_week"]
