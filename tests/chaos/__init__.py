"""Faults on real Kafka, and a checker of the promises. Run it with `scripts/test chaos`."""
