"""Filing spans that name no conversation, and moving those that turn out to belong elsewhere."""
