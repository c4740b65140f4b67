"""Text as the words in it."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import polars as pl
from scipy.sparse import csr_array

# Chinese and Japanese put no space between words, so each of their characters counts as one.
_WORD = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+"
_SPACED_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|\S*\p{L}\S*"
_FEWEST_TEXTS, _TEXTS_READ = 20, 2000
_FEWEST_WORDS = 1.8  # in a cell, on average


def is_text(series: pl.Series) -> bool:
    """Whether a column has many different cells of several words each."""
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    texts = series.drop_nulls().unique(maintain_order=True).head(_TEXTS_READ).cast(pl.String)
    if len(texts) < _FEWEST_TEXTS:
        return False
    return bool(texts.str.count_matches(_SPACED_WORD).sum() >= _FEWEST_WORDS * len(texts))


@cache
def _vectorizer() -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    # Stored models know their terms by these hashes, so the settings cannot change.
    return HashingVectorizer(
        strip_accents="unicode",
        token_pattern=_WORD,
        ngram_range=(1, 2),
        n_features=2**24,
        alternate_sign=False,
        norm=None,
    )


def count_terms(texts: Iterable[str | None]) -> csr_array:
    """A row for each text: how often it has each word, and each pair of words."""
    return csr_array(_vectorizer().transform(text or "" for text in texts))
