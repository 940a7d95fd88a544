"""How providers word each kind of refusal: patterns for lower-case text without backticks or backslashes."""

from toolwitness.dialects.shape import RefusalKind

_TOOL = r"(?:tool|function)[ _.-]?"
_CALL = rf"(?:{_TOOL}(?:use|call)s?|(?:computer|shell|patch)[ _]call)"
_RESULT = rf"(?:{_TOOL}(?:call[ _])?(?:result|response|output|message)s?|role:? '?(?:tool|function)\b)"
_HALF = rf"(?:{_CALL}|{_RESULT})"
_ID = rf"(?:{_CALL}(?:\[\d+\]|\.\d+)?[ _.]?ids?\b|\bcall_id\b)"
_PARTNER = r"(?:corresponding|matching|prece+ding|previous)"
_WRONG = r"(?:no|missing|expected|unexpected|duplicated?|repeated|multiple|orphan\w*|unmatched|unknown)"

ID_FORM = rf"{_ID}.{{0,160}}(?:pattern|too long|too short|length|at most|characters|empty|must be a-z)"
_PAIRING = (
    r"tool use concurrency",
    ID_FORM,
    rf"{_ID}.{{0,120}}(?:not found|unique|duplicat|without|not have|not match|missing|required|unknown|invalid)",
    rf"\b(?:{_WRONG}|invalid) (?:\w+ ){{0,3}}'?{_ID}",
    rf"\b{_WRONG} (?:{_PARTNER} )?'?{_RESULT}",
    rf"\bno (?:{_PARTNER} )?{_CALL} found",
    rf"{_HALF}.{{0,160}}(?:followed by|immediately (?:after|follow)|(?:must|not|n't) follow|must be a response)",
    rf"{_HALF}.{{0,160}}(?:without|no|must have) (?:a |its )?(?:{_PARTNER}|single result)",
    rf"{_HALF}.{{0,160}}(?:beginning of this message|duplicate ids|exceeds the number of|in the same turn|unanswered)",
    rf"number of {_HALF}.{{0,60}}(?:responses|results|calls|call parts|equal)",
    r"was found without a corresponding|unexpected role '(?:tool' after|\w+' after role 'tool)",
    r"duplicate item found with id (?:fc|ctc)_",
)

_INPUT = r"(?:prompt|inputs?|request|messages?|conversation|context|payload|history|body|entity)"
_ABOVE = r"(?:exceed|(?:longer|larger|greater|more) than|must be <=|must have less|too (?:long|large) for|not fit)"
_ROOM = r"(?:context|token limit|input (?:limit|length|token)|max_(?:model|seq)_len|(?:model|sequence) length)"
_OVERFLOW = (
    r"context[ _-]?(?:length|window|size|limit)?[ _-]?(?:exceeded|overflow)|exceed_context|request_too_large",
    r"(?:maximum|max) (?:context|prompt|input|model|sequence) (?:length|size|window|tokens)",
    rf"\b{_INPUT}(?: (?:is|was|are|size|length|text|tokens|body|entity|count))* (?:too|over) ?(?:long|large|big)",
    rf"(?:{_ABOVE}|\bover\b|beyond).{{0,60}}{_ROOM}",
    rf"\b(?:{_INPUT}\b|token count).{{0,80}}{_ABOVE}.{{0,80}}(?:window|\btokens?\b)",
    rf"(?:input|prompt|total|number of)[ _](?:tokens?|length)\b.{{0,80}}(?:{_ABOVE}|(?:over|above) the)",
    r"inputs tokens \+ max_new_tokens must be|too many (?:input |prompt |total )?(?:tokens|text bytes)",
    r"payload size exceeds|too large for model|range of input length should be",
    r"reduce the (?:length|size) of (?:the|your) (?:messages|prompt|input)",
    r"token limit (?:exceeded|reached)|context (?:window |length )?(?:is full|exceeds|limit reached)",
    r"context length (?:of|is) only",
)
# Rate limits and limits on output tokens. Their wording resembles a context overflow, but they are not one.
_OTHER_LIMITS = (
    r"per (?:minute|day|hour|second)|\btpm\b|rate.?limit|quota|throttl|credits|afford|wait before"
    r"|(?:maximum|max)(?: allowed)?(?: number of)? (?:output|completion) tokens|at most \d+ completion tokens"
    r"|maximum tokens you requested|budget_tokens"
)

_NOT_ALLOWED = (
    r"model_access_denied|model_not_allowed|not in the allowed models|not available for this api key",
    r"not (?:allowed|authori[sz]ed|permitted|entitled) to (?:access|use|call|invoke|perform).{0,60}model",
    r"(?:(?:n't|not) have|\bno) (?:access|permission) to.{0,60}model",
    r"model.{0,100}is not (?:allowed|permitted|enabled) (?:by|for (?:this|your) (?:api|key|team|project|org|account))",
    r"model \S+ is (?:not allowed|not permitted|blocked)|model.{0,100}not in .{0,20}allow",
    r"access to .{0,60}model.{0,60}denied|access denied.{0,40}model",
)

BLOCK_TYPE = (
    r"expected tags|unknown variant|content(?:\[\d*\])?[ .](?:part |block )?type|content blocks? (?:are|that)"
    r"|invalid value: '[\w.-]+'\. supported values are|(?:unsupported|unknown|invalid) (?:block|part) type"
)
# What chat templates raise.
TEMPLATE_FAULTS = {
    "late_system": r"system (?:message|prompt|role).{0,40}(?:at the (?:beginning|start)|(?:be|come) (?:the )?first)"
    r"|unexpected role 'system' after",
    "any_system": r"system role (?:is )?not supported|only user and assistant roles",
    "same_role": r"roles must alternate",
    "no_user": r"no user query found|(?:conversation|messages?) must (?:start|begin) with (?:a |the )?'?user",
}
UNREADABLE_REASONING = r"encrypted[ _]content.{0,200}(?:could not be|verif|decrypt|invalid)|invalid.encrypted.content"
FOREIGN_ID = r"expected an id that begins with"
WRONG_MEDIA_TYPE = r"(?:not match|specified (?:using|as)).{0,60}(?:media|mime) type|image appears to be"
_CONTENT = (
    BLOCK_TYPE,
    *TEMPLATE_FAULTS.values(),
    UNREADABLE_REASONING,
    r"thought.?signature|signature.{0,20}thinking|thinking.signature|bound to a different conversation",
    r"(?:thinking|reasoning)(?:_content| blocks?| or redacted|' was|' item)",
    rf"{_CALL}.{{0,80}}(?:input|arguments)|arguments.{{0,80}}(?:json|object|dict)|invalid {_CALL}",
    r"\b(?:messages|contents|input)(?:\.\[?|\[|/)\d+|input should be (?:an object|a valid dictionary)",
    r"non-empty content|content blocks? must|text field|text block|prefill|trailing whitespace|content cannot be",
    r"final block in an assistant|image urls are only allowed|all content must be type|tool_calls': empty array",
    r"valid role|unexpected role|expected last role|roles must|role '\w+' is not supported",
    r"(?:file|mime|media) type|invalid file data|at least one message|toolconfig field|duplicate item found",
    r"surrogate|unexpected end of hex escape|blocks with cache_control|image dimensions|content field .{0,60}is empty",
    r"reasoning_content|must end with a user message|tooluse\.name|function\.name",
)
_TOOLS = (
    r"\btools(?:\[|\.)\d+|\btools'?: |tool names must be unique|invalid schema for function",
    r"duplicate function declaration|tool_choice forces",
)
# A wrong value for one of the request's settings, which reads like a wrong block type.
_SETTINGS = r"\b(?:tool_choice|reasoning[._]effort|service_tier|response_format|verbosity)"

# Tried in order. Each entry is a kind of refusal, the patterns that show it, and a pattern that rules it out.
KINDS: tuple[tuple[RefusalKind, tuple[str, ...], str | None], ...] = (
    ("refused_pairing", _PAIRING, None),
    ("context_overflow", _OVERFLOW, _OTHER_LIMITS),
    ("model_not_allowed", _NOT_ALLOWED, "does not exist"),  # most often a misspelt name
    ("refused_tools", _TOOLS, None),
    ("refused_content", _CONTENT, _SETTINGS),
)
