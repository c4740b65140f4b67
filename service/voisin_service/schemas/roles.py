"""What a key may do."""

from enum import StrEnum, auto


class Role(StrEnum):
    """`admin` may do anything. `predict` may read a model, and predict on rows that it sends."""

    ADMIN = auto()
    PREDICT = auto()
