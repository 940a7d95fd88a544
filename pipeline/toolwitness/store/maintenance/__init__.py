"""Work on a whole store: backups, conversion and verification."""
