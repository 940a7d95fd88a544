"""Each use case once, for the commands, the pages, the API and the pytest plugin. Nothing here prints."""
