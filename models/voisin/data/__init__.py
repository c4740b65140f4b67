"""The rows that a fit sees: the encoded table, the target, the sample and its splits."""
