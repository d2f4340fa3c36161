import pytest

from modelserver.readings import Clinical, Reading, Span
from trainer.labelled import Labelled, Mention
from trainer.metrics import score


def test_span_scores_worked_by_hand():
    text = "my high rent, my boss and the exams"
    post = Labelled(text, spans=(Mention(3, 12, "money"), Mention(17, 21, "work"), Mention(30, 35, "school")))
    found = [(8, 13, "money"), (17, 21, "family"), (22, 25, "other")]
    reading = Reading(tuple(Span(start, end, text[start:end], category, 1) for start, end, category in found))

    assert score([post], [reading]) == pytest.approx(
        {
            "word_precision": 2 / 3,  # The comma is no word.
            "word_recall": 2 / 4,
            "word_f1": 4 / 7,
            "overlap_f1": 2 / 3,
            "exact_f1": 1 / 3,
            "category_accuracy": 1 / 2,
        }
    )


def test_a_post_without_span_labels_is_not_a_post_without_spans():
    reading = Reading((Span(0, 4, "rent", "money", 1),))
    labelled = Labelled("rent", spans=(Mention(0, 4),))
    assert score([labelled, Labelled("rent")], [reading] * 2)["word_precision"] == 1
    assert score([labelled, Labelled("rent", spans=())], [reading] * 2)["word_precision"] == 0.5


def test_head_scores_worked_by_hand():
    posts = [
        Labelled(
            "a", stress=True, wellness=("social", "physical"), severity="severe", suicidal_ideation=True
        ),
        Labelled("b", stress=True, wellness=("social",), severity="minimum", suicidal_ideation=False),
        Labelled("c", stress=False, wellness=(), severity="minimum", suicidal_ideation=False),
    ]
    readings = [
        Reading(stress=0.9, wellness=("social",), clinical=Clinical(0.9, "mild", 0.9)),
        Reading(stress=0.1, wellness=("social",), clinical=Clinical(0.1, "minimum", 0.9)),
        Reading(readable=False),
    ]

    scores = score(posts, readings)

    expected = {
        "stress_f1": 2 / 3,
        "wellness_f1": 2 / 3,
        "wellness_accuracy": 2 / 3,
        "wellness_mcc": (2 * 15) / (2 * 3 * 15 * 16) ** 0.5,
        "social_mcc": 1,
        "physical_f1": 0,
        "severity_balanced_accuracy": 0.5,
        "depression_balanced_accuracy": 1,
        "suicidal_ideation_balanced_accuracy": 0.75,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
