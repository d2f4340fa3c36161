import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelserver.phrases import SHIPPED, PhraseVectors
from modelserver.readings import CATEGORIES
from streams import naming
from streams.naming import BUILT_IN, Namer, Stressor

KNOWN = {
    "job loss": ["laid off", "lost my job", "got fired", "They FIRED me"],
    "exams": ["finals", "my chemistry midterm", "exmas"],
    "rent": ["rent", "the rent increase", "rennnnt"],
    "homework": ["homwork", "three essays"],
    "partner": ["girlfreind", "fiancée"],
    "sleep": ["insomia", "can’t sleep"],
    "pain": ["excruciating pain"],
    "coming out": ["coming out"],
}
FOUNDED = {
    "zorblat": [
        "the zorblat",
        "Zorblat fees",
        "zorblat outage",
        "outage of zorblats",
        "zorblat's rent",
        "#zorblat2",
    ],
    "covid": ["covid-19", "COVID19", "covid", "Covid 19 anxiety", "ｃｏｖｉｄ"],
    "coronavirus": ["coronavirus", "the coronavirus outbreak"],
    "pandemic": ["pandemic", "global pandemic", "pandemic restrictions"],
    "quarantine": ["quarantine", "being quarantined", "quarentine"],
    "curfew": ["campus curfew", "night curfews"],
    "lockdown": ["lockdown", "second lockdowns"],
    "hurricane": ["hurricane", "hurricanes", "hurricane damage", "Hurricane Florence"],
    "wildfire": ["wildfire", "the wildfires"],
    "election": ["election", "election results"],
    "water shortage": ["water shortage", "shortage of water", "these water shortages"],
    "bus strike": ["bus strike", "the stupid bus strikes"],
    "h5n1": ["H5N1"],
}
WORDINGS = [wording for wordings in (KNOWN | FOUNDED).values() for wording in wordings]


@pytest.fixture(scope="module")
def namer():
    return Namer()


@pytest.mark.parametrize("name", KNOWN | FOUNDED)
def test_wordings_of_one_stressor_share_its_entry(namer, name):
    wordings = (KNOWN | FOUNDED)[name]
    assert namer.name(wordings) == [Stressor.called(name)] * len(wordings)
    assert Stressor.called(name).built_in == (name in KNOWN)


def test_every_built_in_name_is_its_own_wording(namer):
    named = namer.name(BUILT_IN)
    assert tuple(stressor.name for stressor in named) == BUILT_IN == tuple(PhraseVectors().names)
    assert {stressor.category for stressor in named} == set(CATEGORIES)


@pytest.mark.parametrize(
    "wording",
    [
        *(
            "",
            " ?! ",
            "😭",
            "2020",
            "everything",
            "this situation",
            "my anxiety",
            "manic episode",
            "intrusive thoughts",
            "suicidal thoughts",
            "him",
            "rent " * 100,
        ),
        *(
            "@some_handle",
            "u/somebody",
            "jo@example.org",
            "+1 (555) 010-0199",
            "https://example.org/x",
            "[link]",
        ),
    ],
)
def test_nothing_nameable(namer, wording):
    assert namer.name([wording]) == [None]


def test_a_handle_beside_a_stressor_is_passed_over(namer):
    assert namer.name(["@zorblat rent", "zorblat example.org/quux"]) == namer.name(["rent", "zorblat"])


def test_ids_are_pinned():
    assert Stressor.called("job loss") == Stressor(3841713163731204125, "job loss", "work", built_in=True)


def test_ids_survive_a_restart_and_any_order(namer):
    shuffled = random.Random(0).sample(WORDINGS, len(WORDINGS))
    script = (
        "import json, sys; from streams.naming import Namer; namer = Namer();"
        "print(json.dumps({wording: namer.name([wording])[0].id for wording in json.load(sys.stdin)}))"
    )
    other = subprocess.check_output(
        [sys.executable, "-c", script],
        input=json.dumps(shuffled),
        text=True,
        env=os.environ | {"PYTHONHASHSEED": "1"},
    )
    assert json.loads(other) == {
        w: stressor.id for w, stressor in zip(WORDINGS, namer.name(WORDINGS), strict=True)
    }


def test_the_cache_is_bounded_and_changes_no_answer(namer, monkeypatch):
    expected = namer.name(WORDINGS)
    monkeypatch.setattr(naming, "_CACHE_SIZE", 5)
    forgetful = Namer()
    for start in range(len(WORDINGS)):
        assert forgetful.name(WORDINGS[start : start + 3] * 2) == expected[start : start + 3] * 2
        assert len(forgetful._recent) <= 5


@given(st.text() | st.lists(st.sampled_from(" ".join(WORDINGS).split())).map(" ".join))
def test_any_text_gets_a_short_plain_name_and_a_unit_vector(namer, wording):
    (stressor,) = namer.name([wording])
    assert np.linalg.norm(namer.vectors([wording])[0]) == pytest.approx(1, abs=1e-4)
    if stressor and not stressor.built_in:
        assert 0 <= stressor.id < 2**63
        assert stressor.name == stressor.name.lower()
        assert [word.isalnum() for word in stressor.name.split(" ")] in ([True], [True, True])


@pytest.mark.parametrize(
    ("phrase", "near", "far"),
    [
        ("my exams", "midterm", "landlord"),
        ("hurricane", "storm", "divorce"),
        ("zorblat", "zorblatitis", "quuxen"),
    ],
)
def test_vectors_put_like_phrases_closer(namer, phrase, near, far):
    vectors = namer.vectors([phrase, near, far])
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2


def test_nothing_shipped_knows_the_pandemic():
    root = Path(__file__).parents[2]
    rules = "".join(
        (root / path).read_text("utf-8") for path in ("streams/naming.py", "trainer/phrase_wordings.toml")
    )
    assert not any(word in rules for word in ("covid", "corona", "pandemic", "quarantine", "lockdown"))
    assert not {"covid", "coronavirus"} & set(PhraseVectors().lexicon.words)
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 5_000_000
