import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from modelserver.phrases import SHIPPED, WEIGHTS, PhraseVectors
from modelserver.readings import CATEGORIES
from modelserver.scripts import MARKS, UNSPACED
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
    "illness": ["chronic illness"],
    "loneliness": ["feelings of being alone", "no one to talk to"],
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
    "parking permit": ["parking permit", "the parking permits"],
    "h5n1": ["H5N1"],
    **{word: [word] for word in ("ভাড়া", "किराया", "房租", "债")},
}
WORDINGS = [wording for wordings in (KNOWN | FOUNDED).values() for wording in wordings]
PLAIN = rf"(?:[^\W_]|[{MARKS}{UNSPACED}])+"


@pytest.fixture(scope="module")
def namer():
    return Namer()


@pytest.mark.parametrize("name", KNOWN | FOUNDED)
def test_wordings_of_one_stressor_share_its_entry(namer, name):
    wordings = (KNOWN | FOUNDED)[name]
    assert namer.name(wordings) == [Stressor.called(name)] * len(wordings)
    assert Stressor.called(name).built_in == (name in KNOWN)


def in_text(namer, marked):
    """The names of the spans in square brackets."""
    spans = [(found.start() + 1, found.end() - 1) for found in re.finditer(r"\[.*?\]", marked)]
    return [named and named.name for named in namer.name_spans(re.sub(r"[][]", " ", marked), spans)]


@pytest.mark.parametrize(
    ("marked", "name"),
    [
        (
            "My boyfriend and I have lived together for a year and the [abuse] is getting worse.",
            "partner abuse",
        ),
        ("I still live with my parents and my dad's [abuse] is getting worse.", "family abuse"),
        ("My wife and I had another [fight] last night.", "partner conflict"),
        ("My mom and my sister had another [fight] last night.", "family conflict"),
        ("My grandmother has been [sick] and we visit her every day.", "family illness"),
        ("I have been [sick] all week.", "illness"),
        ("My [mental illness] is ruining my life.", "illness"),
    ],
)
def test_the_words_around_a_span_settle_a_doubt(namer, marked, name):
    assert in_text(namer, marked) == [name]


def test_a_span_is_named_the_same_whatever_else_was_tagged(namer):
    marked = "My [dad] shouts, the [abuse] goes on, the [zorblat] too, and [everything] is about [rent]."
    text = re.sub(r"[][]", " ", marked)
    alone = [
        in_text(namer, text[: found.start()] + found[0] + text[found.end() :])[0]
        for found in re.finditer(r"\[.*?\]", marked)
    ]
    assert in_text(namer, marked) == alone
    assert alone[2:] == ["zorblat", None, "rent"]


@given(st.text(), st.sampled_from([*WORDINGS, "abuse", "everything"]), st.text() | st.sampled_from(WORDINGS))
def test_only_the_wording_decides_what_is_founded(namer, before, wording, after):
    span = (len(before), len(before) + len(wording))
    (alone,), (named,) = namer.name([wording]), namer.name_spans(before + wording + after, [span])
    assert named.built_in if alone and alone.built_in else named == alone


def test_new_vectors_need_a_new_edition():
    digest = xxhash.xxh3_64_hexdigest((SHIPPED / WEIGHTS).read_bytes())
    assert (naming.EDITION, digest) == (4, "597db57ab12aa183")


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
            "all of it",
            "how I feel",
            "so many things",
            "my anxiety",
            "the worry",
            "manic episode",
            "Panic attacks",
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
        assert re.fullmatch(f"{PLAIN}( {PLAIN})?", stressor.name)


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
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 8_500_000


@pytest.mark.parametrize(
    ("wording", "name"), [("my debt", "debt"), ("surgery", "surgery"), ("My job", "job")]
)
def test_an_entrys_own_name_stands_whatever_the_post_says(wording, name):
    text = f"{wording} scares me. I got fired, my dog is at the vet, and there is no money for the bills."
    assert Namer().name_spans(text, [(0, len(wording))])[0].name == name
