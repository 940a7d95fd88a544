"""Holding a call's arguments to its tool's JSON Schema, in bounded work."""
