import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streams.words import phrase_id, read_phrases, scrub, spellings


@pytest.mark.parametrize(
    "private",
    ["@someone", "@some.one@example.social", "u/some_one", "some.one@example.org", "https://example.org/a?b=c",
     "www.example.org", "example.com/someone", "+1 (555) 010-2030", "555-010-2030", "[link]"],
)  # fmt: skip
def test_what_could_identify_someone_is_no_phrase(private):
    assert read_phrases(f"I'm so worried about {private}", []).all == ()


@pytest.mark.parametrize("private", ["@张三丰", "@some_one", "13800138000", "example.com"])
def test_nor_is_it_where_no_space_comes_before_it(private):
    public = scrub(f"好烦，谢谢{private} 帮忙")
    assert public.startswith("好烦，") and not set(private) & set(public)


@given(st.text())
def test_scrubbing_keeps_every_offset(text):
    assert len(scrub(text)) == len(text)


_PIECES = ["www.", "https:", "/", "u", "R", "a", "com", ".", "@", "555", "-", " ", "[link]", "<url>", "房"]


@given(st.lists(st.sampled_from(_PIECES), max_size=8).map("".join))
@settings(max_examples=2000)
def test_a_text_is_scrubbed_alike_whatever_else_the_post_holds(text):
    assert scrub(f"{text}\n\n@someone").startswith(scrub(text))


@given(st.text("abs 1'.@/é😀\n房租。ভাড়าค่า", max_size=60))
def test_every_phrase_can_be_spelt_again_from_its_text(text):
    phrases = read_phrases(text, [(0, len(text) // 2)])
    assert set(phrases.cued) <= set(phrases.all)
    assert all(list(spellings(text, phrase)) for phrase in phrases.all)


@pytest.mark.parametrize(
    ("text", "cued"),
    [
        ("I can't stop worrying about the zorblat", True),
        ("Freaking out over this whole Zorblat thing", True),
        ("The zorblats are really stressing me out", True),
        ("ZORBLAT19 keeps me up at night", True),
        ("I’m not worried about the zorblat", False),
        ("The zorblat isn't stressing me", False),
        ("Stressed about rent. Played zorblat to relax", False),
        ("Worried about rent and glad of the zorblat", False),
    ],
)
def test_a_cause_is_told_from_a_mention(text, cued):
    phrases = read_phrases(text, [])
    assert phrase_id("zorblat") in phrases.all
    assert (phrase_id("zorblat") in phrases.cued) == cued


def test_copies_differ_only_in_links_handles_numbers_and_case():
    texts = ["Rent is due, 3 days! @a example.com/1", "rent is due 14 days @b", "Rent is late, 3 days!"]
    first, copy, other = (read_phrases(text, []).fingerprint for text in texts)
    assert first == copy != other


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("这个月的房租太贵了。", "房租"),
        ("公司裁员潮让我很焦虑", "裁员潮"),
        ("বাড়ি ভাড়া নিয়ে চিন্তা", "ভাড়া"),
        ("ค่าเช่าแพงมาก", "เช่า"),
    ],
)
def test_phrases_are_found_and_spelt_in_other_scripts(text, cause):
    start = text.index(cause)
    end = start + len(cause) + (cause == "เช่า")
    assert phrase_id(cause) in read_phrases(text, [(start, end)]).cued
    assert list(spellings(text, phrase_id(cause))) == [cause]


@given(st.text(st.characters(codec="ascii", exclude_characters="@/.")))
def test_plain_text_has_the_phrases_that_it_would_have_beside_an_emoji(text):
    assert read_phrases(text, []).all == read_phrases(text + " 😭", []).all
