"""Events in motion: the Faust processor, fed by HTTP when embedded and by Kafka at scale."""
