"""The shipped model, as served."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelserver.language import readable
from modelserver.readings import Reading
from modelserver.tagger import Tagger


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_a_post_reads_the_same_alone_and_in_any_batch(fast_bundle, posts, precision):
    tagger = Tagger(fast_bundle, precision=precision)
    long_post = " ".join(posts * 4)
    same_length = [f"I worry about my {thing}" for thing in ("rent", "job", "health", "exams", "marriage")]
    texts = [*posts, *same_length, long_post, "", "debt"]
    alone = [tagger.tag([text])[0] for text in texts]
    assert sum(len(reading.spans) for reading in alone) > 10
    assert tagger.tag(texts) == alone
    assert tagger.tag(texts[::-1] * 2) == alone[::-1] * 2


def test_two_threads_share_a_tagger(fast, posts):
    batches = [posts[start:] for start in range(8)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fast.tag, batches)) == [fast.tag(batch) for batch in batches]


def test_a_batch_too_large_to_hold_at_once_keeps_its_order(fast, posts):
    texts = [post + " " * 99_000 for post in posts]
    assert [[span.text for span in reading.spans] for reading in fast.tag(texts)] == [
        [span.text for span in fast.tag([text])[0].spans] for text in texts
    ]


def test_a_stressor_at_the_end_of_a_long_post_is_found(fast):
    text = "We walked along the river and looked at the boats. " * 200 + "I am so stressed about my rent."
    (reading,) = fast.tag([text])
    assert "rent" in reading.spans[-1].text
    assert reading.spans[-1].end == len(text) - 1


def test_empty_posts_are_not_scored(fast):
    assert fast.tag([]) == []
    assert fast.tag(["", " \n\t"]) == [Reading(), Reading()]


@settings(max_examples=40)
@given(st.lists(st.text(st.characters(), max_size=60), max_size=4))
def test_any_text_gets_a_sound_reading(fast, texts):
    for text, reading in zip(texts, fast.tag(texts), strict=True):
        assert all(
            text[span.start : span.end] == span.text and 0 <= span.score <= 1 for span in reading.spans
        )
        assert reading.stress is None or 0 <= reading.stress <= 1


@pytest.mark.parametrize(
    "text",
    [
        "No puedo pagar el alquiler este mes y estoy muy preocupada por mis hijos.",
        "Ich habe solche Angst vor der Prüfung morgen und kann nicht schlafen.",
        "Sina pesa ya kulipa kodi ya nyumba mwezi huu na nina wasiwasi sana.",
        "Мне нечем платить за квартиру\0",
        "আমি পরীক্ষা নিয়ে খুব চিন্তিত",
        "@someone 下周的考试让我压力很大 https://example.com/a-long-english-looking-link",
        "压力好大",
    ],
)
def test_another_language_is_marked_and_never_scored_as_calm(fast, text):
    assert fast.tag([text]) == [Reading(readable=False)]


@pytest.mark.parametrize(
    "text",
    [
        "ugh",
        "tired af smh",
        "ngl dis rent finna end me fr fr no cap bruh",
        "i cnat slepe becuase of teh exmas tomorow, wtf",
        "AAAAAAAA WHYYYY IS MY BOSS LIKE THISSSS",
        "ah dinnae ken how ah'm gonnae pay the rent, pal",
        "😭😭😭",
        "rent due ¯\\_(ツ)_/¯",
        "ಠ_ಠ",
        "finals (ノಠ益ಠ)ノ彡┻━┻",
        "𝐦𝐲 𝐫𝐞𝐧𝐭 𝐢𝐬 𝐝𝐮𝐞",
        "sertraline lamotrigine quetiapine aripiprazole venlafaxine mirtazapine",
        "My abuela keeps saying no te preocupes, mija, but the rent is due and I have nothing.",
        "https://example.com/es/no-puedo-pagar-el-alquiler-este-mes",
        "12345 !!!",
    ],
)
def test_informal_english_is_readable(text):
    assert readable(text, ["en"])


def test_the_card_says_which_languages_are_readable():
    assert readable("Sina pesa ya kulipa kodi ya nyumba mwezi huu na nina wasiwasi sana.", ["en", "sw"])


def test_serving_needs_no_torch_and_keeps_no_telemetry(tmp_path):
    """With its telemetry on, ONNX Runtime keeps a device id and a queue of events in the user's home."""
    script = (
        "import os, sys, pathlib\n"
        "from stresswatch.models import open_tagger\n"
        "open_tagger('fast', pathlib.Path('data')).tag(['my rent'])\n"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], *{'torch', 'transformers'} & set(sys.modules))"
    )
    environment = {"HOME": str(tmp_path), "PYTHONPATH": ":".join(sys.path), "PYTHONDONTWRITEBYTECODE": "1"}
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == ("1\n", "")
    assert list(tmp_path.iterdir()) == []
