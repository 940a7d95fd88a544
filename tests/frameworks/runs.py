"""The runs: what the agent does, what the model replies, and what is due from toolwitness."""

from dataclasses import dataclass, field, replace

from tests.providers import Call, Reply

BUSAN = {"port": "Busan"}
BROKEN = Reply(calls=[Call("call_broken", "ferries", '{"port": "Bus')])


@dataclass
class Run:
    steps: str  # methods of the agent, in order
    replies: list
    calls: int
    fails: str | None = None  # the step that ends in an error, the last time that it is taken
    blocked: set = field(default_factory=set)
    passed: set = field(default_factory=set)  # of `failure_reported` and `call_denied`
    further_conversations: int = 0
    waiting: bool = False
    stuck: bool | None = False  # None where the telemetry cannot settle it
    unobservable: bool = False  # the telemetry leaves part of the story out, and a finding must say so
    unseen: set = field(default_factory=set)  # or exactly these reasons must say so
    agents: dict = field(default_factory=dict)  # how many calls each one made


def calling(tool, number=""):
    return Reply(calls=[Call(f"call_{tool}{number}", tool, BUSAN)])


def answering_through(tool, run):
    """The run, with a call in place of each reply that is text."""
    answers = {n: reply for n, reply in enumerate(run.replies) if isinstance(reply, str)}
    replies = [
        Reply(calls=[Call(f"call_answer{n}", tool, {"answer": reply})]) if n in answers else reply
        for n, reply in enumerate(run.replies)
    ]
    return replace(run, replies=replies, calls=run.calls + len(answers))


def runs(setup):
    parallel = Reply(calls=[Call(f"call_{port}", "ferries", {"port": port}) for port in ("Jeju", "Mokpo", "Yeosu")])
    delegate = Reply(calls=[Call("call_researcher", "researcher", {setup.subagent_argument: "Which ferries run?"})])
    handoff = Reply(calls=[Call("call_handoff", *setup.handoff)]) if setup.handoff else None
    trip = Reply(calls=[Call("call_trip", setup.output_tool, BUSAN)]) if setup.output_tool else '{"port": "Busan"}'
    first, second = calling("ferries", 1), calling("ferries", 2)
    lost = {"fails": "ask", "blocked": {"missing_result", "refused_pairing"}, "stuck": True, "calls": 1}
    every = {
        "healthy": Run("ask ask ask", [parallel, "At nine.", first, "At half past two.", "Goodbye."], calls=4),
        "subagent": Run(
            "ask", [first, delegate, second, "Two.", "At nine."], calls=3, agents={"planner": 2, "researcher": 1}
        ),
        "handoff": Run("ask", [first, handoff, second, "At nine."], calls=3, agents={"planner": 2, "clerk": 1}),
        "structured": Run("ask_for_structure", [first, trip], calls=1 + bool(setup.output_tool)),
        "approval_waiting": Run("ask", [calling("book")], calls=1, waiting=True),
        "approval_given": Run("ask approve", [calling("book"), "Booked."], calls=1),
        "approval_denied": Run("ask deny", [calling("book"), "Not booked."], calls=1, passed={"call_denied"}),
        "error_reported": Run("ask", [calling("tides"), "I cannot tell."], calls=1, passed={"failure_reported"}),
        "error_fatal": Run(
            "let_errors_through ask",
            [calling("tides")],
            calls=1,
            fails="ask",
            blocked={"run_failed"},
            passed={"failure_reported"},
        ),
        "cancelled": Run("cancel", [calling("radio")], calls=1),
        "lost_result": Run("ask lose_result ask", [first, "At nine."], **lost),
        "title_after_stuck": Run("ask lose_result ask title", [first, "At nine.", "Ferries"], **lost),
        "large_result": Run("ask", [calling("archive"), "On time."], calls=1, blocked={"single_result_overflow"}),
        "broken_arguments": Run("ask", [BROKEN, "I cannot tell."], calls=1, blocked={"invalid_arguments"}),
        "thread": Run("ask_in_thread", [parallel, "At nine."], calls=3),
        "truncated": Run(
            "limit_content ask ask", [parallel, "At nine.", first, "At half past two."], calls=4, unobservable=True
        ),
    }
    if setup.answer_tool:
        every = {name: answering_through(setup.answer_tool, run) for name, run in every.items()}
    return {name: replace(run, **setup.differences.get(name, {})) for name, run in every.items() if name in setup.runs}
