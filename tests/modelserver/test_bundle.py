import json
import shutil
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from modelserver.bundle import Bundle, Card
from modelserver.errors import ModelError
from stresswatch.models import open_tagger

# Written by the first release, with small random weights. Never regenerate it: users' bundles are like it.
FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "bundle")


def test_a_bundle_of_the_first_format_still_gives_its_readings(tmp_path):
    expected = json.loads((FORMAT_1 / "expected.json").read_text())
    tagger = open_tagger(str(FORMAT_1), tmp_path)
    (reading,) = tagger.tag([expected["text"]])
    assert tagger.model_id == expected["model_id"]
    assert [[span.text, span.category] for span in reading.spans] == expected["spans"]
    assert [span.score for span in reading.spans] == pytest.approx(expected["scores"], abs=0.02)
    assert reading.stress == pytest.approx(expected["stress"], abs=0.01)
    assert list(reading.wellness) == expected["wellness"]


def test_the_id_follows_the_weights_and_not_the_card_or_the_place(tmp_path):
    bundle = Bundle.load(FORMAT_1)
    card = msgspec.structs.replace(bundle.card, scores={"word F1": 0.5})
    replace(bundle, card=card).save(tmp_path / "copy")
    assert Bundle.load(tmp_path / "copy").model_id == bundle.model_id
    assert Card.read(tmp_path / "copy") == card
    moved = bundle.weights | {"heads.bias": bundle.weights["heads.bias"] + 0.001}
    assert replace(bundle, weights=moved).model_id != bundle.model_id


def test_a_bundle_is_never_overwritten(folder):
    with pytest.raises(ModelError, match="Name a new folder"):
        Bundle.load(FORMAT_1).save(folder)
    assert (folder / "expected.json").exists()


def test_a_later_format_asks_for_an_upgrade(folder, tmp_path):
    (folder / "card.json").write_text('{"format": 2, "name": {"en": "later"}}')
    with pytest.raises(ModelError, match="Upgrade"):
        open_tagger(str(folder), tmp_path)


@pytest.mark.parametrize("name", ["card.json", "tokenizer.json", "weights.safetensors"])
@pytest.mark.parametrize("damage", ["cut short", "missing"])
def test_a_damaged_bundle_names_its_file(folder, tmp_path, name, damage):
    content = (folder / name).read_bytes()
    (folder / name).unlink()
    if damage == "cut short":
        (folder / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(ModelError, match=name):
        open_tagger(str(folder), tmp_path)


def test_an_unknown_model_lists_the_choices(tmp_path):
    with pytest.raises(ModelError, match="fast, accurate or a bundle's folder"):
        open_tagger("fastest", tmp_path)
