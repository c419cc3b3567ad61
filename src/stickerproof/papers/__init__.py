"""Both papers' experiments, reproduced."""
