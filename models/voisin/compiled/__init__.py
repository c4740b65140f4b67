"""The compiled loops. They take arrays and scalars, and trust their callers with the shapes."""
