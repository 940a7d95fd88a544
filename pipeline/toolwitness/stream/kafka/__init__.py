"""Intake and workers on Kafka."""
