"""Every setting. Its name gives its variable and its key in toolwitness.toml, and a `Flag` its flag."""

from dataclasses import fields
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat

from toolwitness.findings.policy import Policy
from toolwitness.kafka.settings import KafkaSettings
from toolwitness.masking.rules import KINDS, MaskSettings
from toolwitness.settings import values
from toolwitness.settings.projects import DEFAULT_PROJECT, store_of

DEFAULT_PORT, DEFAULT_GRPC_PORT = 4318, 4317
# Each of these would let one project's agents, people or messages into another's, or give two sealed logs one name.
_NOT_INHERITED = ("ingest_token", "alert_webhook", "alertmanager", "otlp_topics", "signing_key", "checkpoints")
KAFKA_NAMES = ("topic", "findings_topic", "group", "otlp_topics")


class Flag(NamedTuple):
    metavar: str
    help: str
    default: str = ""  # in words, where the value would not say it
    repeats_as: str = ""  # the name of a flag that may be repeated


def _json(example: str) -> Any:
    """For a setting whose variable holds JSON."""
    return Field(examples=[example])


class Price(BaseModel):
    """In US dollars for a million tokens. Cached and written ones are priced as input, unless they have their own."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached: NonNegativeFloat | None = None
    written: NonNegativeFloat | None = None


class ProjectSettings(BaseModel):
    """What a project may have of its own."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    cap: Annotated[values.Cap, Flag("N", "Tokens allowed for one result, and for a round's total.")] = Policy.cap
    agent_caps: Annotated[dict[str, values.Cap], _json('{"researcher": 20000}')] = {}
    tool_caps: Annotated[dict[str, values.Cap], _json('{"search_logs": 80000}')] = {}
    call_timeout: Annotated[
        values.Seconds,
        Flag("SECONDS", "How long to wait for an event, such as a call's result.", f"{Policy.call_timeout:g}"),
    ] = Policy.call_timeout
    tokenizer: Annotated[
        str, Flag("FILE|NAME", "Count tokens with a tokenizer.json, or download one from the Hugging Face hub.", "none")
    ] = ""
    require_gateway: bool = Policy.require_gateway
    regenerate_on: Annotated[tuple[str, ...], _json('["duplicate"]')] = Policy.regenerate_on
    polling_tools: Annotated[tuple[str, ...], _json('["get_status"]')] = ()
    prices: Annotated[dict[str, Price] | None, _json('{"my-model": {"input": 3, "cached": 0.3, "output": 15}}')] = None
    retention_days: values.Days | None = None
    mask: Annotated[
        values.Kinds,
        Flag(
            "KIND,...",
            f"Replace these with tokens before anything is kept: {', '.join(KINDS)}. `none` keeps everything.",
            "credentials, and what the store masks",
            repeats_as="mask",
        ),
    ] = ()
    mask_patterns: Annotated[dict[str, str] | None, _json('{"employee": "EMP-[0-9]{8}"}')] = None
    mask_key: str | None = None
    signing_key: str | None = None
    checkpoints: values.FolderOrUrl | None = None
    otlp_topics: Annotated[
        tuple[str, ...],
        _json('["otlp_spans"]'),
        Flag(
            "NAME", "Also read an OpenTelemetry Collector's topic of traces or logs. May be repeated.", "", "otlp-topic"
        ),
    ] = ()
    ingest_token: values.Token | None = None
    alert_webhook: values.WebhookUrl | None = None
    alertmanager: values.AlertmanagerUrl | None = None
    members: Annotated[values.Members | None, _json('{"group:payments": "viewer"}')] = None


class OidcSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    issuer: values.IssuerUrl
    client_id: str = Field(min_length=1)
    client_secret: str = Field(min_length=16)  # it also signs the sessions
    scopes: str = "openid email profile"
    groups_claim: str = "groups"


class Settings(ProjectSettings):
    """Those of the project `default`, with those of the whole process."""

    store: Annotated[str, Flag("FOLDER|URL", "A folder, or the URL of a ClickHouse server.")] = "./.toolwitness"
    memory: Annotated[
        values.Size | None, Flag("SIZE", "The memory to stay within, such as 4GiB.", "the container's limit, or 2GB")
    ] = None
    kafka: Annotated[str, Flag("HOST:PORT", "A Kafka broker, or several with commas between them.")] = ""
    topic: Annotated[str, Flag("NAME", "The events topic.")] = KafkaSettings.topic
    findings_topic: Annotated[str, Flag("NAME", "The findings topic.")] = KafkaSettings.findings_topic
    group: Annotated[str, Flag("NAME", "The workers' consumer group.")] = KafkaSettings.group
    kafka_options: Annotated[
        values.Properties,
        _json('{"security.protocol": "SASL_SSL"}'),
        Flag(
            "KEY=VALUE",
            "A librdkafka property. May be repeated. Secrets belong in TOOLWITNESS_KAFKA_OPTIONS.",
            repeats_as="kafka-option",
        ),
    ] = {}
    reviewer_tokens: Annotated[values.ReviewerTokens, _json('{"NAME": "A-LONG-RANDOM-TOKEN"}')] = {}
    public_url: values.SiteUrl | None = None
    telemetry_endpoint: values.CollectorUrl | None = None
    oidc: Annotated[OidcSettings | None, _json('{"issuer": "URL", "client_id": "ID", "client_secret": "SECRET"}')] = (
        None
    )
    projects: Annotated[values.ByProject[ProjectSettings], _json('{"payments": {"ingest_token": "TOKEN"}}')] = {}
    project: Annotated[str, Flag("NAME", "One of the projects in the settings.")] = DEFAULT_PROJECT

    def of(self, project: str) -> "Settings":
        """One project's settings, as if it were the only one. It has a store and topics of its own."""
        given: dict[str, Any] = {name: getattr(self, name) for name in self.model_fields_set - {"projects"}}
        given["project"] = project
        if project != DEFAULT_PROJECT:
            own = self.projects[project]
            given = {name: value for name, value in given.items() if name not in _NOT_INHERITED} | {"members": {}}
            given |= {name: getattr(own, name) for name in own.model_fields_set}
            given |= {name: f"{getattr(self, name)}.{project}" for name in ("topic", "findings_topic")}
            given |= {"group": f"{self.group}.project.{project}", "store": store_of(self.store, project)}
        return Settings.model_construct(**given)

    def each_project(self) -> dict[str, "Settings"]:
        """The first is the one at the top of the site."""
        return {self.project: self} | {name: self.of(name) for name in self.projects}

    def site(self, own_address: str = f"http://127.0.0.1:{DEFAULT_PORT}") -> str:
        """Where this project's pages are."""
        return (self.public_url or own_address) + f"/p/{self.project}" * (self.project != DEFAULT_PROJECT)

    @cached_property
    def policy_changes(self) -> dict[str, Any]:
        """The policy's settings that were given. An empty tokenizer switches off one that is stored."""
        given = {each.name: getattr(self, each.name) for each in fields(Policy) if each.name in self.model_fields_set}
        return given | ({"tokenizer": None} if given.get("tokenizer") == "" else {})

    @cached_property
    def policy(self) -> Policy:
        return Policy(**self.policy_changes)

    @cached_property
    def masking(self) -> MaskSettings:
        return MaskSettings(self.mask, self.mask_patterns, self.mask_key)

    @cached_property
    def broker(self) -> KafkaSettings | None:
        names = {name: getattr(self, name) for name in KAFKA_NAMES}
        return KafkaSettings(self.kafka.strip(), options=self.kafka_options, **names) if self.kafka.strip() else None


def flag_of(name: str) -> tuple[str, Flag]:
    """How the setting's flag is spelled, and its declaration."""
    flag = next(each for each in Settings.model_fields[name].metadata if isinstance(each, Flag))
    return f"--{flag.repeats_as or name.replace('_', '-')}", flag
