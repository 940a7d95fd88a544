"""What the overview says of telemetry that came and was not understood."""

from tests.readers.otlp import spans as s
from tests.web.sites import visiting
from toolwitness.readers.otlp.exports import items_of
from toolwitness.readers.otlp.records import ExportReader


@visiting()
async def test_the_overview_says_what_a_service_lacks_until_a_model_call_comes(client, database):
    async def after(span):
        reader = ExportReader()
        list(reader.records(items_of(s.export(span)), "otlp", s.NOW))
        client.senders.add(reader.arrivals)
        return await (await client.get("/")).text()

    page = await after(s.span(1, {"llm": "gpt"}, scope="<own-tracer>"))
    assert all(each in page for each in ("harbour", "&lt;own-tracer&gt;</bdi> (1)", "None of it is a model call"))
    assert "No model call has come" in await after(s.tool(2, "a"))
    assert "notice unobservable" not in await after(s.chat(3, [s.ASK]))
