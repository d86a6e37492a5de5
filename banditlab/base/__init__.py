"""Plumbing that any folder may use: argument checks, warnings, limits, progress and safe writes."""
