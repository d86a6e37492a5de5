"""`bl.check_policy`."""
