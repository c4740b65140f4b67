"""The HTTP interface. A route translates a request, and calls an operation."""
