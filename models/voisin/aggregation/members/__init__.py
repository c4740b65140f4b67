"""The kinds of member that a dictionary can hold."""
