"""Cancellers that follow their channel: which filter adapts, and the design of its update."""
