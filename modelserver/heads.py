"""What the model's outputs mean. Each word has one row of logits: tags, categories, post-level heads."""

import numpy as np

from modelserver.bioes import TAGS
from modelserver.readings import CATEGORIES

POST_HEADS = {
    "stress": slice(0, 1),
    "wellness": slice(1, 7),
    "depression": slice(7, 8),
    "severity": slice(8, 12),
    "suicidal_ideation": slice(12, 13),
}
"""Places within POST_COLUMNS. A post's logits are the mean over its words."""
POST_WIDTH = 13

TAG_COLUMNS = slice(0, len(TAGS))
CATEGORY_COLUMNS = slice(TAG_COLUMNS.stop, TAG_COLUMNS.stop + len(CATEGORIES))
POST_COLUMNS = slice(CATEGORY_COLUMNS.stop, CATEGORY_COLUMNS.stop + POST_WIDTH)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """The inverse of `sigmoid`, kept finite."""
    clipped = np.clip(probabilities, 1e-4, 1 - 1e-4)
    return np.log(clipped / (1 - clipped))
