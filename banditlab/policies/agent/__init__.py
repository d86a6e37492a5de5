"""A policy in the user's own loop, one decision at a time."""
