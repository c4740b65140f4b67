"""Convex aggregates whose weights follow the observations."""
