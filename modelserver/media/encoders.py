"""The vectors that pretrained encoders give for a text and for an image."""

import numpy as np
from PIL import Image
from scipy.special import softmax

from modelserver.bioes import TAGS
from modelserver.bundle import Floats
from modelserver.heads import CATEGORY_COLUMNS, POST_COLUMNS, POST_HEADS, TAG_COLUMNS, log_odds
from modelserver.runtime import open_session
from modelserver.vectors import STATE_COLUMNS


def text_blocks(words: Floats) -> dict[str, Floats]:
    """A text's features, from the rows that `modelserver.vectors.WordStates` gives for its words."""
    return {"text_vector": words[:, STATE_COLUMNS].mean(axis=0), "text_cues": _cues(words)}


def _cues(words: Floats) -> Floats:
    """The log-odds of stress, and of the likeliest word to name a stressor of each category.

    A mean over a long post would drown the one word that says what the stress is about.
    """
    in_span = 1 - softmax(words[:, TAG_COLUMNS], axis=1)[:, TAGS.index("O"), None]
    categories = (in_span * softmax(words[:, CATEGORY_COLUMNS], axis=1)).max(axis=0)
    stress = words[:, POST_COLUMNS][:, POST_HEADS["stress"]].mean(axis=0)
    return np.concatenate([stress, log_odds(categories)])


class ImageEncoder:
    """An ONNX graph from one square of RGB bytes to a vector. Threads may share it."""

    def __init__(self, graph: bytes) -> None:
        self._session = open_session(graph)
        self._side = self._session.get_inputs()[0].shape[0]

    def encode(self, image: Image.Image) -> Floats:
        square = image.resize((self._side, self._side), Image.Resampling.BICUBIC, reducing_gap=3)
        return self._session.run(None, {"pixels": np.asarray(square)})[0]
