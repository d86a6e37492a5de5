"""`bl.benchmark`: fixed suites of instances, tuned rivals, and the card that compares them."""
