"""Ranges of code points, for patterns that must find words in any script."""

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff"
"""Thai, Lao, Burmese, Khmer, Kana and Han put no space between words."""
MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
r"""Accents and Indic vowel signs, which `\w` leaves out."""
_ON_A_SIGN = "\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u0eb1\u0eb4-\u0ebc\u0ec8-\u0ecd\u102b-\u103e\u17b4-\u17d3"
SIGN = f"[{UNSPACED}][{_ON_A_SIGN}]*"
"""One sign of an unspaced script, with the vowel and tone marks on it."""
