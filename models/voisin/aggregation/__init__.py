"""Convex aggregation: dictionaries of predictors, and the weights that combine them."""
