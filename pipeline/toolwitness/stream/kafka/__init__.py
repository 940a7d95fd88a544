"""Kafka in and out, through confluent-kafka."""
