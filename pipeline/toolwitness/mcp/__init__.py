"""A read-only MCP server, through which a coding assistant goes from a problem to its cause."""
