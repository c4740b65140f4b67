"""Local averaging: three ways to weigh the training rows near a query."""
