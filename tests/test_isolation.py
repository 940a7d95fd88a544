def test_langsmith_is_off_even_where_a_later_setting_asks_for_it(monkeypatch):
    from langsmith.utils import get_env_var, tracing_is_enabled

    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    get_env_var.cache_clear()
    assert not tracing_is_enabled()
