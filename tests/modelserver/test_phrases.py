import numpy as np
import pytest

from modelserver.errors import ModelError
from modelserver.lexicon import REACH, Lexicon, split
from modelserver.phrases import PhraseVectors

FAMILIAR = [
    "exam",
    "exams",
    "rent",
    "city",
    "cities",
    "meeting",
    "meetings",
    "meet",
    "flood",
    "flooding",
    "cover",
]
LEXICON = Lexicon([*FAMILIAR, "evacuate", "evacuated", "referendum", "ferry", "mar", "mars"], len(FAMILIAR))


def test_split_drops_what_does_not_name():
    assert split("Mum’s 2nd CAFÉ can't flu-19 FLU19 h5n1 a1b2345 " + "x" * 31) == [
        *("mum", "cafe", "cant", "flu", "flu", "h5n1")
    ]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *[
            ("exma", "exam"),
            ("meetng", "meeting"),
            ("citties", "cities"),
            ("reeeent", "rent"),
            ("rents", "rent"),
        ],
        ("referendom", "referendum"),
        # Too short, too rare or too far from any word to be taken for a slip.
        *[(word, word) for word in ("runt", "covar", "ferrny", "beeting", "zorblat")],
    ],
)
def test_spell(written, meant):
    assert LEXICON.spell(written) == meant


@pytest.mark.parametrize(
    ("word", "base"),
    [
        *[("cities", "city"), ("flooding", "flood"), ("evacuated", "evacuate"), ("meeting", "meeting")],
        *[("mars", "mars"), ("zorblats", "zorblat"), ("zorblatted", "zorblat"), ("zorbus", "zorbus")],
    ],
)
def test_base(word, base):
    assert LEXICON.base(word) == base


def test_surroundings_run_outwards_and_stop_at_the_reach():
    before, after = np.reshape(
        LEXICON.surroundings("Exam, zorblat city [span]" + " rent" * 99, 19, 25), (2, -1)
    )
    assert before.tolist() == [3, 0] + [-1] * (REACH - 2)
    assert after.tolist() == [2] * REACH


def test_a_phrase_scores_the_same_whatever_it_is_batched_with():
    vectors = PhraseVectors()
    rng = np.random.default_rng(0)
    phrases = [rng.integers(0, 5000, rng.integers(1, 3)).tolist() for _ in range(1200)]
    alone = np.vstack([vectors.classify([phrase]) for phrase in phrases])
    np.testing.assert_allclose(vectors.classify(phrases), alone, atol=1e-4)


def test_missing_vectors_say_how_to_get_them(tmp_path):
    with pytest.raises(ModelError, match="Reinstall"):
        PhraseVectors(tmp_path)
