"""Holding users' code to the rules of a run: seeded draws, separate arrays, no forgotten method."""
