"""The agents, the models behind them, and what they are asked on an ordinary day."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from toolwitness.demo.wire import Json, ModelRoute

GATEWAY = "https://llm-gateway.example/v1"

CLAUDE = ModelRoute("anthropic", "anthropic", "claude-sonnet-4-5", f"{GATEWAY}/messages", "litellm")
CLAUDE_DIRECT = CLAUDE._replace(url="https://api.anthropic.com/v1/messages", gateway=None)
GPT_CHAT = ModelRoute("openai-chat", "openai", "gpt-4.1", f"{GATEWAY}/chat/completions", "litellm")
GPT_RESPONSES = ModelRoute("openai-responses", "openai", "gpt-5", f"{GATEWAY}/responses", "litellm")
NOVA = ModelRoute("bedrock", "bedrock", "us.amazon.nova-pro-v1:0", f"{GATEWAY}/converse", "litellm")
GEMINI = ModelRoute("gemini", "gemini", "gemini-3-pro-preview", f"{GATEWAY}/generateContent", "litellm")


class ToolStep(NamedTuple):
    tool: str
    arguments: Json
    result: object


class Task(NamedTuple):
    question: str
    steps: list[ToolStep]
    answer: str


class Agent(NamedTuple):
    name: str
    route: ModelRoute
    tasks: Callable[[Random], list[Task]]

    def on(self, route: ModelRoute) -> "Agent":
        return self._replace(route=route)


class Statute(NamedTuple):
    question: str
    keywords: str
    citation: str
    before: str
    quote: str
    misquote: str

    @property
    def text(self) -> str:
        return f"[합성 자료 / synthetic, not real law] {self.citation} {self.before} {self.quote}"

    @property
    def search(self) -> ToolStep:
        return ToolStep("search_statutes", {"query": self.keywords}, [{"조문": self.citation, "본문": self.text}])


STATUTES = [
    Statute(
        "임대차가 끝났는데 보증금은 언제까지 돌려받을 수 있나요?",
        "보증금 반환 기한",
        "가상 주거임대법 제12조",
        "(보증금의 반환) 임대차가 종료된 경우",
        "임대인은 주택을 인도받은 날부터 14일 이내에 보증금을 반환하여야 한다.",
        "임대인은 계약이 끝난 날 즉시 보증금을 반환하여야 한다.",
    ),
    Statute(
        "온라인으로 산 물건은 며칠 안에 반품할 수 있나요?",
        "통신판매 구매 철회 기간",
        "가상 온라인거래법 제8조",
        "(구매의 철회) 물품이 훼손되지 아니한 경우",
        "구매자는 물품을 받은 날부터 10일 이내에 구매를 철회할 수 있다.",
        "구매자는 물품을 받은 날부터 30일 이내에 구매를 철회할 수 있다.",
    ),
    Statute(
        "퇴사한 직원의 인사 기록은 얼마나 보관해야 하나요?",
        "퇴직자 인사 기록 보존",
        "가상 기록보존법 제21조",
        "(인사 기록의 보존) 근로관계가 끝난 경우",
        "사업주는 인사 기록을 4년간 보존한 후 지체 없이 파기하여야 한다.",
        "사업주는 인사 기록을 영구히 보존하여야 한다.",
    ),
]


def _support(random: Random) -> list[Task]:
    order, price = f"A-{random.randint(1000, 9999)}", random.randint(19, 140)
    item = random.choice(["kettle", "desk lamp", "toaster", "backpack", "bookshelf", "coffee grinder"])
    day = random.choice(["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"])
    look_up = ToolStep("get_order", {"order": order}, {"order": order, "item": item, "paid": price, "currency": "EUR"})
    return [
        Task(
            f"Where is my {item}? The order is {order}.",
            [look_up, ToolStep("track_parcel", {"order": order}, {"status": "in transit", "expected": day})],
            f"Your {item} is on its way and should arrive on {day}.",
        ),
        Task(
            f"My {item} arrived damaged. Please refund order {order}.",
            [look_up, ToolStep("refund_order", {"order": order, "amount": price}, {"status": "refunded", "days": 3})],
            f"I'm sorry about the {item}. I have refunded €{price}; it should reach you within three days.",
        ),
        Task(
            f"I won't be home. Can order {order} come on {day} instead?",
            [look_up, ToolStep("move_delivery", {"order": order, "day": day}, {"status": "moved", "day": day})],
            f"Done: your {item} will now be delivered on {day}.",
        ),
    ]


def _analyst(random: Random) -> list[Task]:
    days, north, south = random.choice([7, 14, 30, 90]), random.randint(5000, 9000), random.randint(2000, 4900)

    def task(table: str, column: str, first: str, second: str) -> Task:
        sql = f"SELECT {column}, count(*) AS n FROM {table} WHERE day >= current_date - {days} GROUP BY 1"
        return Task(
            f"How many {table} did we have per {column} in the last {days} days?",
            [
                ToolStep("describe_table", {"table": table}, {"columns": ["id", "day", column, "amount"]}),
                ToolStep(
                    "run_sql", {"sql": sql}, {"rows": [{column: first, "n": north}, {column: second, "n": south}]}
                ),
            ],
            f"There were {north + south:,} {table}: {north:,} for {first} and {south:,} for {second}.",
        )

    return [
        task("orders", "region", "north", "south"),
        task("signups", "channel", "search", "referral"),
        task("invoices", "plan", "monthly", "yearly"),
    ]


def _coder(random: Random) -> list[Task]:
    passed = f"{random.randint(8, 60)} passed in {random.uniform(0.3, 4):.2f}s"

    def task(question: str, module: str, old: str, new: str, answer: str) -> Task:
        path = f"shop/{module}.py"
        steps = [
            ToolStep("read_file", {"path": path}, f"{random.randint(12, 90)}:    {old}\n"),
            ToolStep("edit_file", {"path": path, "old": old, "new": new}, f"Replaced 1 line in {path}."),
            ToolStep("run_tests", {"path": f"tests/test_{module}.py"}, passed),
        ]
        return Task(question, steps, f"{answer} The tests pass.")

    return [
        task(
            "The last page of search results is missing. Can you fix it?",
            "paging",
            "pages = total // size",
            "pages = math.ceil(total / size)",
            "The page count was rounded down; it now rounds up.",
        ),
        task(
            "Checkout hangs when the tax service is slow. Add a timeout.",
            "tax",
            "reply = client.get(url)",
            "reply = client.get(url, timeout=5)",
            "The request now gives up after five seconds.",
        ),
        task(
            "Coupon codes typed in lower case are rejected. They should work.",
            "coupons",
            "return COUPONS.get(code)",
            "return COUPONS.get(code.upper())",
            "Codes are now looked up in upper case.",
        ),
    ]


def _legal(random: Random) -> list[Task]:
    return [Task(each.question, [each.search], f"{each.citation}에 따르면 “{each.quote}”") for each in STATUTES]


SUPPORT = Agent("support", CLAUDE, _support)
ANALYST = Agent("sql-analyst", GPT_CHAT, _analyst)
CODER = Agent("coder", GPT_RESPONSES, _coder)
LEGAL = Agent("legal-research", GEMINI, _legal)
