"""Lexicons, hashtag labels and the cross-media auto-encoder."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from modelserver.errors import ModelError
from trainer.media import hashtags, lexicons
from trainer.media.fitting import CROPPINGS, Fitting, Recipe, fit
from trainer.media.inputs import Example, Inputs
from trainer.media.scores import score

DIC = "%\n1\tnegemo\n2\twork (Work)\n3\tnegate\n4\tfamily\n%\n"
DIC += "glum*\t1\ntoil*\t2\t4\nnay\t3\n压力\t1\n加班\t2\nkind\t(1)2/3\n"


@pytest.fixture(scope="module")
def lexicon():
    return lexicons.open_lexicon()


def test_the_open_lexicon_knows_ordinary_words(lexicon):
    categories = [
        lexicon.category(word) for word in ("exams", "migraine", "mom", "breakup", "rent", "stress")
    ]
    assert categories == ["work", "physiological", "social", "affection", "others", None]
    assert lexicon.emotion("miserable") < 0 < lexicon.emotion("glad")
    assert lexicon.emoticons["😭"] < 0 < lexicon.emoticons[":)"]
    assert lexicon.negates("isn't")


@pytest.mark.parametrize(
    ("text", "default", "paper"),
    [
        ("Week nine #ExamStress", "work", "work"),
        ("Week nine #examstress", "work", "work"),
        ("Again #migraine#miserable", "physiological", "physiological"),
        ("Here we go #so_stressed", "others", "others"),
        ("At my desk #work", None, "work"),
        ("All at once #exams #rent #stressed", None, None),
        ("Done #NoStress #exams", None, None),
        ("Look #sunset #beach", "none", "none"),
        ("No tags, just #1 and &#39; and https://example.invalid/#stress", None, None),
    ],
)
def test_hashtags_give_a_label_and_leave_the_text(lexicon, text, default, paper):
    assert hashtags.label(text, lexicon) == default
    assert hashtags.label(text, lexicon, needs_feeling=False) == paper
    assert hashtags.without_hashtags(text) == (text if text.startswith("No tags") else text.split(" #")[0])


@pytest.mark.parametrize("saved", [DIC, "\ufeff" + DIC.replace("\n", "\r\n").replace("\t", "  ")])
def test_a_liwc_dictionary_replaces_the_open_words(tmp_path, saved):
    (tmp_path / "own.dic").write_bytes(saved.encode())
    own = lexicons.liwc_lexicon(tmp_path / "own.dic")
    assert (own.category("toiling"), own.category("exam"), own.emotion("glumly")) == ("work", None, -2)
    assert hashtags.label("#加班压力大#今天又很晚", own) == "work"
    assert hashtags.without_hashtags("#加班压力大#今天又很晚") == "今天又很晚"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"glum,negemo", "two lines of %"),
        (DIC.encode("gb18030"), "not UTF-8"),
        (b"%\n1\tx\n%\na\t1", "lacks"),
    ],
)
def test_a_file_that_is_no_liwc_dictionary_is_refused(tmp_path, content, cause):
    (tmp_path / "own.dic").write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        lexicons.liwc_lexicon(tmp_path / "own.dic")


def invented(count, seed):
    """Posts whose text, image and counts each show one hidden number, the text the least clearly."""
    random, examples = np.random.default_rng(seed), []
    for hidden in random.normal(size=count):
        blocks = {
            name: (hidden + random.normal(scale=noise, size=size)).astype(np.float32)
            for name, size, noise in (("linguistic", 8, 2.0), ("visual", 21, 0.7))
        }
        examples.append(
            Example("work" if hidden > 0 else "none", blocks, (round(20 * 2**hidden), None, None))
        )
    return examples


def test_the_joint_layer_is_sparse_and_rebuilds_what_it_was_not_given():
    examples = invented(400, 0)
    inputs = Inputs(examples)
    values = torch.from_numpy(inputs.matrix(invented(200, 1))[0])
    text = torch.from_numpy(np.isin(inputs.modality, CROPPINGS[-1]))
    errors = {}
    for cropped in (True, False):
        torch.manual_seed(0)
        joint, decoder = Fitting(inputs, examples, Recipe(cropped=cropped)).joint_layer()
        rebuilt = decoder(functional.softplus(joint(values * text)))
        errors[cropped] = (rebuilt - values)[:, ~text].square().mean()
        assert torch.sigmoid(joint(values)).mean() < 0.3
    assert errors[True] < 0.85 * errors[False]
    assert errors[True] < 0.7 * values[:, ~text].square().mean()


def test_fusion_gains_from_an_image_and_bears_the_loss_of_any_modality():
    train, test, labels = invented(400, 0), invented(600, 1), ["none", "work"]

    def accuracy(network, *blocks):
        drives = (network.drive(one.only(blocks).blocks) for one in test)
        found = [labels[network.probabilities(drive).argmax()] for drive in drives]
        return score([one.label for one in test], found)["accuracy"]

    fused = fit(train, labels, Recipe())
    alone = accuracy(fit([one.only(["linguistic"]) for one in train], labels, Recipe()), "linguistic")
    assert fused.modalities == ("text", "image", "counts")
    assert accuracy(fused, "linguistic") > alone - 0.02
    assert min(accuracy(fused, "linguistic", "visual"), accuracy(fused, "visual")) > alone + 0.08


def test_a_post_with_no_answer_counts_as_wrong():
    found = score(["work", "work", "none", "none"], ["work", None, "work", "none"])
    assert found == pytest.approx({"accuracy": 0.5, "macro_f1": 7 / 12, "none_f1": 2 / 3, "work_f1": 0.5})
