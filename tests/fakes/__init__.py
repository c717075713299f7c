"""Stateful fakes of clouds, which serve on loopback and inject faults."""
