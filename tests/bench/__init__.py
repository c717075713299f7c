"""The benchmark: drover against what a user would write instead. scripts/bench runs it."""
