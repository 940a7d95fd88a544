"""Kafka clients and topics: what the recorder and the server both need to reach a broker."""
