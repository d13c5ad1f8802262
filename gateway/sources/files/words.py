"""Words that people typed more than one way."""

import unicodedata
from collections import Counter


def usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """Each word's commonest form, among those that differ only in case, width or a full stop."""
    usual: dict[str, str] = {}
    return {
        word: usual.setdefault(_key(word), unicodedata.normalize("NFC", word))
        for word, _ in counts.most_common()
    }


def _key(word: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", word).casefold().split()).removesuffix(".")
