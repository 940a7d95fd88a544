"""The finding, and the catalogue of reasons."""
