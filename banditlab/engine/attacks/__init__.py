"""Adaptive attackers in a run."""
