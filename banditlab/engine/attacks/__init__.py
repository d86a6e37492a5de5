"""Attackers in a run."""
