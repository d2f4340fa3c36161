"""What answers one question from topic distributions: the paper's TabPFN, or an ordinal regression."""

from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from modelserver.bundle import Floats
from modelserver.errors import ModelError
from modelserver.tokens import Ints
from trainer.questionnaire.estimation import Classifier

_TABPFN_WEIGHTS = ("Prior-Labs/TabPFN-v2-clf", "tabpfn-v2-classifier-finetuned-zk73skhh.ckpt")
_TABPFN_CLASSES = 10
_INSTEAD = "or give --classifier ordinal, which is not the paper's classifier"
_LOOSENESS = 2.0  # Scikit-learn's C, for features whose variances add up to 1.
_CUT_SIZE = 10.0  # A cut's own feature is large, so that the penalty hardly touches its intercept.


class Ordinal:
    """Cumulative logits, with one slope for a topic and an intercept for each cut between two answers.

    It gives the median answer, which has the least absolute error.
    """

    def fit(self, shares: Floats, answers: Ints) -> Self:
        self._values = np.unique(answers)
        roots = np.sqrt(shares)  # The root of a share varies as much for a rare topic as for a common one.
        self._mean, self._spread = roots.mean(axis=0), np.sqrt(roots.var(axis=0).sum()) or 1
        above = answers[:, None] > self._values[:-1]
        self._regression = LogisticRegression(C=_LOOSENESS, solver="newton-cholesky")
        self._regression.fit(self._for_each_cut(shares), above.ravel())
        return self

    def predict(self, shares: Floats) -> Ints:
        above = self._regression.predict(self._for_each_cut(shares))
        return self._values[above.reshape(len(shares), -1).sum(axis=1)]

    def _for_each_cut(self, shares: Floats) -> NDArray[np.float64]:
        cuts = len(self._values) - 1
        features = np.repeat((np.sqrt(shares) - self._mean) / self._spread, cuts, axis=0)
        return np.hstack([features, np.tile(_CUT_SIZE * np.eye(cuts), (len(shares), 1))])


def tabpfn(weights: Path | None, values: int, seed: int) -> Classifier:
    """TabPFN, for answers of so many `values`, with version 2 from the model hub if no `weights` are given.

    Its weights are tried here, so that a fault shows before any post is read.
    """
    if values > _TABPFN_CLASSES:
        raise ModelError(f"TabPFN tells at most {_TABPFN_CLASSES} answers apart. Group them, {_INSTEAD}.")
    try:
        from tabpfn import TabPFNClassifier
    except ModuleNotFoundError as error:
        raise ModelError(
            f"TabPFN needs {error.name}. Install the extra (pip install '.[tabpfn]'), {_INSTEAD}."
        ) from error
    from huggingface_hub import hf_hub_download

    try:
        path = weights or hf_hub_download(*_TABPFN_WEIGHTS)
    except OSError as error:
        raise ModelError(
            f"TabPFN's weights could not be fetched from {_TABPFN_WEIGHTS[0]} on the model hub. "
            f"Check the connection, name a copy with --weights, {_INSTEAD}."
        ) from error
    classifier = TabPFNClassifier(model_path=path, random_state=seed)
    try:
        classifier.fit(np.eye(4), np.arange(4) % 2)
    except Exception as error:  # A wrong file fails in any of torch's, pickle's and TabPFN's ways.
        raise ModelError(
            f"TabPFN cannot use {path} ({type(error).__name__}). Name another with --weights, {_INSTEAD}."
        ) from error
    return classifier
