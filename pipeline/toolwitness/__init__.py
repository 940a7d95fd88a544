"""The audit trail of an LLM agent."""
