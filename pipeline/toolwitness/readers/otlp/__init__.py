"""OpenTelemetry exports as records: one for each span or log record that shows a model call or a tool call."""
