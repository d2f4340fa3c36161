from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelserver.errors import ModelError
from trainer.prompting.answers import read_label, read_spans
from trainer.prompting.prompts import Prompt, Shot, Unusable, draw, quoted, span_shot
from trainer.prompting.wording import ANSWERS, read_wording
from warehouse.labels import fault

SPANS = read_wording("en", "spans")
ENGLISH = (files("trainer.prompting") / "languages" / "en.toml").read_text(encoding="utf-8")
PIECES = st.lists(
    st.sampled_from(["rent", "a", " ", "\n", "[QUESTION]", "<|im_end|>", ";", "😟", "房租", "İ"])
)


@pytest.mark.parametrize("language", ["en", "sw"])
def test_every_task_has_a_prompt_whose_words_read_back(language):
    for task, classes in ANSWERS.items():
        wording = read_wording(language, task)
        assert wording.instructions and all(word in wording.question for word in wording.words.values())
        assert (
            tuple(read_label(f" **{word.upper()}**.\n", wording) for word in wording.words.values())
            == classes
        )


def test_a_user_adds_a_language_and_is_told_of_mistakes(tmp_path):
    path = tmp_path / "bn.toml"
    path.write_text(ENGLISH.replace('"No"', '"না"').replace('"Yes"', '"হ্যাঁ"'), "utf-8-sig", newline="\r\n")
    assert read_label("হ্যাঁ।", read_wording(str(path), "stress")) == "yes"
    for old, new, message in (
        ('"Yes"', '"No way"', "starts another"),
        ("yes =", "ndiyo =", "keys no, yes"),
        ("tasks.stress", "tasks.msongo", "no prompt for this task"),
        ("{words}.", "{maneno}.", "does not list its answers"),
        ("question =", "swali =", "swali"),
        ("[tasks.spans]", "[tasks.spans", "line"),
    ):
        path.write_text(ENGLISH.replace(old, new))
        with pytest.raises(ModelError, match=message):
            read_wording(str(path), "stress")
    with pytest.raises(ModelError, match="en, sw or a file"):
        read_wording("xx", "stress")


def test_examples_are_balanced_seeded_and_short():
    pool = [Shot(f"post {n}", "", int(n < 3)) for n in range(40)] + [Shot("x" * 2000, "", 2)]
    assert all(sorted(shot.kind for shot in draw(pool, 4, seed)) == [0, 0, 1, 1] for seed in range(9))
    assert draw(pool, 4, 0) == draw(pool, 4, 0) != draw(pool, 4, 1)
    with pytest.raises(ModelError, match="--shots"):
        draw(pool, 41, 0)


@given(PIECES.map("".join))
def test_a_post_cannot_open_a_section_or_a_turn(text):
    prompt = Prompt(SPANS, (Shot(text, text, 0),))
    written = "\n".join(message["content"] for message in prompt.messages(text))
    assert (written.count("[QUESTION]"), written.count("\n"), written.count("<")) == (2, 8, 0)
    assert len(quoted(text)) == len(text)


@given(PIECES.map("".join), PIECES.map("".join))
def test_any_reply_gives_sound_spans_or_is_unusable(text, reply):
    try:
        spans = read_spans(reply, SPANS, f"{text} {reply}")
    except Unusable:
        spans = None
    assert spans is None or (spans and fault(f"{text} {reply}", spans) is None)


def test_spans_are_the_whole_word_mentions_of_the_reply():
    text = "😟 My parents' Rent is late\nrent, I can’t\nsleep. 房租太贵"
    spans = read_spans('- "rent"; late rent\ncan\'t sleep；房租。', SPANS, text)
    assert [text[span.start : span.end] for span in spans] == ["Rent", "late\nrent", "can’t\nsleep", "房租"]
    assert read_spans(quoted(span_shot(SPANS, text, spans).answer), SPANS, text) == spans
    assert read_spans("none.", SPANS, text) == ()
    for reply in ("", "rent; exams", "paren", "The cause is rent"):
        with pytest.raises(Unusable):
            read_spans(reply, SPANS, text)
