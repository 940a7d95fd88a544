"""The tables, the views, and how values are laid out in rows."""
