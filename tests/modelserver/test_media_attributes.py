"""The paper's attributes against values worked by hand, and the folder of images."""

import os
import struct
import zlib
from datetime import UTC, datetime, timedelta
from math import log, sqrt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from modelserver.errors import ModelError
from modelserver.media import images, linguistic, parsing, social, visual
from modelserver.media.images import ImageError, ImageFolder
from modelserver.media.lexicon import Lexicon
from warehouse.records import Post

LEXICON = Lexicon(
    categories={"job": "work", "exam": "work", "rent": "others", "工作": "work"},
    emotions={"tired": -2, "awful": -3, "worr*": -1, "love": 3, "难过": -2},
    emoticons={":)": 2, ":(": -1.5, "😭": -3},
    negations={"not": True, "don't": True, "不": True},
)
VOCABULARY = "i my job is not awful of and , when so tired 7 工作 to go"


def words(text):
    return dict(zip(linguistic.NAMES, linguistic.attributes(text, LEXICON).tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("my awful job", 1),  # job - awful
        ("I am so tired of my job", 2),  # job - of - tired
        ("the rent is awful", 2),  # rent - is - awful
        ("exams worry me", 1),
        ("the rent is not awful", 0),
        ("exams don’t worry me", 0),
        ("the job is not awful but the rent is awful", 2),
        ("I have a job. The film was awful.", 0),
        ("I love my job", 0),
        ("工作让我难过", 1),
        ("工作不难过", 0),
    ],
)
def test_a_category_word_is_tied_to_a_negative_one_unless_it_is_denied(text, edges):
    assert words(text)["association"] == edges


def test_the_linguistic_attributes_of_a_post():
    text = (
        "So tired of my job!!! Why so awful?? :( 😭😭 I love tea... Worried at 3.5 :) https://x.test/awful?a"
    )
    assert words(text + " still. @awful") == {
        "association": 2,
        "negative_words": 3,
        "positive_emoticons": 2,
        "negative_emoticons": 1.5 + 3 + 3,
        "exclamation_marks": 3 * -2,
        "question_marks": 2 * -3,
        "dots": 3 * 3,
        "full_stops": -1,
    }


@settings(max_examples=60)
@given(st.lists(st.sampled_from(VOCABULARY.split()), min_size=1))
def test_any_sentence_gives_one_tree(sentence):
    parents = parsing.heads(sentence)
    assert sum(parent == place for place, parent in enumerate(parents)) == 1
    for place in range(len(parents)):
        for _ in parents:
            place = parents[place]
        assert parents[place] == place


def stripes(*bands, scale=1):
    """An image of 30 by 30, times `scale`, from colours and their widths."""
    row = np.array([colour for colour, width in bands for _ in range(width * scale)], np.uint8)
    return Image.fromarray(np.tile(row, (30 * scale, 1, 1)))


@pytest.mark.parametrize("scale", [1, 20])
def test_the_visual_attributes_of_five_stripes(scale):
    blue, yellow, grey, dark_red, green = (0, 0, 255), (255, 255, 0), (51, 51, 51), (102, 51, 51), (0, 204, 0)
    found = visual.attributes(
        stripes((green, 2), (yellow, 8), (grey, 5), (blue, 12), (dark_red, 3), scale=scale)
    )
    theme = [240 / 360, 1, 1, 60 / 360, 1, 1, 0, 0, 0.2, 0, 0.5, 0.4, 120 / 360, 1, 0.8]
    saturation = (12 + 8 + 0 + 3 * 0.5 + 2) / 30
    brightness = (12 + 8 + 5 * 0.2 + 3 * 0.4 + 2 * 0.8) / 30
    expected = [
        *theme,
        saturation,
        sqrt((22 + 3 * 0.25) / 30 - saturation**2),
        brightness,
        sqrt((20 + 5 * 0.04 + 3 * 0.16 + 2 * 0.64) / 30 - brightness**2),
        8 / 30,  # Only yellow lies between 30 and 110 degrees.
        (5 + 3) / 30,  # Grey and dark red are under 0.6 in both.
    ]
    assert len(visual.NAMES) == 21
    assert found.tolist() == pytest.approx(expected, abs=1 / 255)


def test_one_pixel_is_its_own_theme():
    found = visual.attributes(Image.new("RGB", (1, 1), (255, 0, 0)))
    assert found.tolist() == [*[0, 1, 1] * 5, 1, 0, 1, 0, 0, 0]


def test_counts_are_scored_against_the_authors_earlier_posts():
    norm = social.Norm(np.array([0, np.nan, 1.0]), np.array([1, np.nan, 4.0]))
    assert social.attributes((7, 3, -1), [], norm) == pytest.approx([log(8), 0, (-log(2) - 1) / 2])
    mean = 2 * log(4) / 4  # Two posts with 3 comments, and the norm as two more.
    deviation = sqrt((2 * (log(4) - mean) ** 2 + 2) / 4)
    earlier = [(3, 1, None), (None, 1, None), (3, 1, None)]
    assert social.attributes((7, 3, None), earlier, norm) == pytest.approx(
        [(log(8) - mean) / deviation, 0, 0]
    )
    assert social.attributes((None, 3, None), earlier, norm) is None


@settings(max_examples=10)
@given(st.permutations([*range(60), 5, 5]))
def test_a_history_is_in_order_of_time_however_it_was_filled(order):
    def on(day, author="Ash"):
        return Post(
            f"{author}{day}", "", datetime(2024, 1, 1, tzinfo=UTC) + timedelta(day), author=author, likes=day
        )

    history = social.History([*map(on, order), on(1, "Bo"), on(1, "")])
    assert [likes for *_, likes in history.earlier(on(7))] == list(range(7))
    assert [likes for *_, likes in history.earlier(on(70, "ASH"))] == list(range(10, 60))
    assert history.earlier(on(9, "")) == []


@pytest.fixture
def folder(tmp_path):
    inside = tmp_path / "images"
    (inside / "sub").mkdir(parents=True)
    red = Image.new("RGB", (40, 20), "red")
    for path in (
        inside / "sub" / "red.png",
        inside / "red.tiff",
        inside / "cut.jpg",
        tmp_path / "outside.png",
    ):
        red.save(path)
    (inside / "cut.jpg").write_bytes((inside / "cut.jpg").read_bytes()[:-20])
    (inside / "link.png").symlink_to(tmp_path / "outside.png")
    (inside / "loop.png").symlink_to(inside / "loop.png")
    os.mkfifo(inside / "pipe.png")
    with (inside / "heavy.png").open("wb") as file:
        file.truncate(images.MOST_BYTES + 1)
    png = (inside / "sub" / "red.png").read_bytes()
    for name, side in {"wide.png": 9_000, "vast.png": 60_000}.items():
        header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
        (inside / name).write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    return inside


def test_an_image_that_cannot_be_used_says_why(folder):
    faults = {
        "outside the image folder": ["../outside.png", "link.png", str(folder.parent / "outside.png")],
        "not in the image folder": ["gone.png", "a\0b", "x" * 999, "loop.png"],
        "never fetched": ["https://example.invalid/red.png"],
        "not a file": ["sub", "pipe.png"],
        "larger than": ["heavy.png", "wide.png", "vast.png"],
        "damaged": ["cut.jpg", "red.tiff"],
    }
    for fault, names in faults.items():
        for name in names:
            with pytest.raises(ImageError, match=fault):
                ImageFolder(folder).open(name)
    with pytest.raises(ModelError, match="not a folder"):
        ImageFolder(folder / "gone")


def test_an_image_is_read_as_it_is_shown(folder):
    upright = Image.Exif()
    upright[274] = 6
    Image.new("CMYK", (40, 20), (0, 0, 0, 0)).save(folder / "turned.jpg", exif=upright)
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(folder / "clear.png")
    Image.new("I;16", (4, 4), 257 * 100).save(folder / "deep.png")
    opened = ImageFolder(folder).open
    assert opened("turned.jpg").size == (20, 40)
    assert opened("clear.png").getpixel((0, 0)) == (255, 255, 255)
    assert opened("deep.png").getpixel((0, 0)) == (100, 100, 100)
    for name in ("sub/red.png", "sub\\red.png", str(folder / "sub" / "red.png")):
        assert opened(name).getpixel((0, 0)) == (255, 0, 0)
