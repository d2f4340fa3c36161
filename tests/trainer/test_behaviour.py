"""What the shipped `fast` model makes of sentences that it was not trained on."""

import pytest

from modelserver.bundle import SHIPPED, Bundle
from modelserver.readings import Reading
from modelserver.tagger import Tagger

KNOWN_FAILURES = {
    "Finals start next week and I am freaking out.",
    "Thanks to the homewrok I lie awake all night in a panic.",
}


@pytest.fixture(scope="module")
def tagger():
    return Tagger(Bundle.load(SHIPPED / "fast"), threads=1)


@pytest.fixture
def read(tagger, request):
    def read(text):
        request.applymarker(pytest.mark.xfail(text in KNOWN_FAILURES, reason="the model gets this wrong"))
        return tagger.tag([text])[0]

    return read


@pytest.mark.parametrize(
    ("text", "stressor", "category"),
    [
        ("The rent is due on Friday and I have no idea what to do, I feel sick.", "rent", "money"),
        ("Finals start next week and I am freaking out.", "Finals", "school"),
        ("I get a knot in my stomach whenever I have to face my boss.", "boss", "work"),
        ("It has been a month since the breakup and it still hurts every day.", "breakup", "affection"),
        ("I AM SO STRESSED ABOUT MY EXAMS", "EXAMS", "school"),
        ("😭😭 so stressed about my exams 😭", "exams", "school"),
        ("im so stresed abuot my exams, cant even think", "exams", "school"),
    ],
)
def test_a_plain_stressor_is_found(read, text, stressor, category):
    reading = read(text)
    assert (stressor, category) in [(span.text, span.category) for span in reading.spans]
    assert reading.stress > 0.5


@pytest.mark.parametrize("name", ["zorblat", "quenvirus", "wildfires", "audit", "homewrok"])
@pytest.mark.parametrize(
    "frame",
    [
        "I'm so worried about the {}",
        "Thanks to the {} I lie awake all night in a panic.",
        "The {} scares me to death and I can't calm down.",
    ],
)
def test_an_unseen_stressor_is_found_where_the_context_is_clear(read, frame, name):
    assert name in [span.text for span in read(frame.format(name)).spans]


@pytest.mark.parametrize(
    "text",
    [
        "Exams don't bother me.",
        "Money has never been a worry for me.",
        "A bloke at the bus stop was moaning about his rent.",
        "My cousin's colleague is stressed about her exams.",
        "Struggling with debt? Call us today for a free quote!",
        "I passed my exams and got the job, best week ever!",
        "We bought a zorblat at the market and it looks great in the kitchen.",
        "Which zorblat would you recommend for a beginner?",
    ],
)
def test_denials_strangers_adverts_good_news_and_mere_mentions_are_left_alone(read, text):
    assert read(text).spans == ()


def test_a_relatives_trouble_counts_where_it_weighs_on_the_author(read):
    spans = read("My mom has cancer and I am terrified of losing her.").spans
    assert any("cancer" in span.text for span in spans)


def test_good_news_is_calm(read):
    assert read("Had a wonderful weekend hiking with my friends, and I feel great.").stress < 0.5


def test_wellness_follows_the_subject(read):
    assert "social" in read("I have no friends and my family never calls. I am so alone.").wellness
    assert "vocational" in read("I lost my job and nobody will hire me. My career is over.").wellness


def test_an_empty_post_is_neither_stressed_nor_calm(read):
    assert read("") == read(" \n") == Reading()


@pytest.mark.parametrize(
    "text",
    ["最近工作压力太大了，每天晚上都睡不着觉。", "Estoy muy preocupada por el alquiler y no puedo dormir."],
)
def test_another_language_is_marked_and_not_scored(read, text):
    assert read(text) == Reading(readable=False)
