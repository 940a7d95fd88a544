"""The review pages: rendered on the server, with one style sheet and one small script."""
