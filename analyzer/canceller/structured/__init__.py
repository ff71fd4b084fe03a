"""Cancellers that are a model of the transmitter, followed by an echo filter."""
