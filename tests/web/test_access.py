import pytest

from tests.web.serving import serving


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "LocalHost:4318", "Origin": "http://LocalHost:4318"}, 200),
        ({"Host": "[::1]:4318"}, 200),
        ({"Origin": "https://site.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:4318", "Origin": "http://localhost:3000"}, 403),
        ({"Host": "site.example:4318", "Origin": "http://site.example:4318"}, 403),
        ({"Host": "127.0.0.1.site.example"}, 403),
        ({"Host": "[broken"}, 403),
    ],
)
@serving()
async def test_without_a_token_no_web_page_can_send(served, headers, status):
    assert (await served.post(b"{}", **headers))[0] == status
    assert len(served.records) == (status == 200)


@serving(token="s3cret")
async def test_a_token_is_required_on_loopback_too_and_works_by_any_name(served):
    assert (await served.post(b"{}"))[0] == 401
    for wrong in ["Bearer", "Bearer s3cre", "Bearer s3crét", "Basic s3cret", "s3cret"]:
        assert (await served.post(b"{}", Authorization=wrong))[0] == 401
    assert (served.records, served.headers["WWW-Authenticate"]) == ([], "Bearer")
    assert (await served.post(b"{}", Authorization="bearer s3cret", Host="audit.example"))[0] == 200


@serving(token="s3cret")
async def test_probes_need_no_token_and_tell_only_this_machine_why(served):
    for path in ["/healthz", "/readyz", "/metrics"]:
        assert (await served.get(path, Host="audit.example"))[0] == 200
    served.problem = "The store is down."
    assert await served.get("/readyz") == (503, "not ready: The store is down.\n")
    assert await served.get("/readyz", Host="audit.example", Authorization="Bearer s3cret") == (503, "not ready\n")
