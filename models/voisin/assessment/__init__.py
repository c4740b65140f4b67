"""What is measured of a fit: risk, intervals, diagnostics and explanations."""
