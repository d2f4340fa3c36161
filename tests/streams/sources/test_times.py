from datetime import UTC, datetime

import pytest

from streams.errors import InputError
from warehouse.records import Reject

MOMENT = datetime(2024, 1, 31, 18, 30, tzinfo=UTC)


def timed(*times):
    return [{"id": str(number), "time": time, "text": "rent"} for number, time in enumerate(times)]


@pytest.mark.parametrize(
    "time",
    [
        "2024-01-31T18:30:00Z", "2024-01-31 18:30", "2024-02-01T00:00:00+05:30", "2024-01-31T13:30:00-0500",
        "2024-01-31 18:30:00 UTC", "2024-01-31 13:30:00 EST", "2024-01-31 20:30 GMT+2", "2024/1/31 18:30",
        "31/01/2024 18:30", "1/31/24 6:30 PM", "31.01.2024, 18:30:00", "31-Jan-2024 06:30PM",
        "January 31, 2024 at 6:30 p.m.", "Wed, 31 Jan 2024 18:30:00 GMT", "Wed Jan 31 19:30:00 +0100 2024",
        "20240131T183000Z", "20240131183000", 1706725800, "1706725800.0", 1706725800000, 1706725800 * 10**9,
        "2024-01-31 06:30PM", "2024-01-31 06:30:00 pm", "2024-01-31 13:30:00 -05:00",
        45322.7708333333, "45322,7708333333",
    ],
)  # fmt: skip
def test_spellings_of_one_moment(read, time):
    assert read(timed(time))[0].time == MOMENT


@pytest.mark.parametrize(
    "time",
    [
        None, "", "yesterday", "18:30", "Jan 31", "March 2024", 2024, True, "1.71E+09", "2024-02-30",
        "1969-12-31", "2106-01-01", "0001-01-01T00:00+05:00", "2024-01-31 18:30 IST", "2024-01-31 18:30 +99",
    ],
)  # fmt: skip
def test_what_is_no_usable_time_is_set_aside_unless_none_is_needed(read, time):
    assert isinstance(read(timed(time))[0], Reject)
    assert read(timed(time), need_time=False)[0].time is None


def test_a_far_future_date_is_a_post(read):
    assert read(timed("2099-01-01"))[0].time.year == 2099


def test_the_zone_covers_only_times_without_one_and_is_noted(read):
    posts = read(
        timed("2024-01-31 19:30", "2024-07-31 20:30", "2024-01-31T18:30Z"), time_zone="Europe/Berlin"
    )
    assert [post.time for post in posts] == [MOMENT, MOMENT.replace(month=7), MOMENT]
    assert "Europe/Berlin" in posts.notes
    assert "UTC" in read(timed("2024-01-31 18:30")).notes
    assert read(timed("2024-02-01 00:00 IST"), time_zone="Asia/Kolkata")[0].time == MOMENT


def test_an_ambiguous_date_order_is_a_message(read):
    records = timed("01/01/2024", "01/02/2024")
    with pytest.raises(InputError, match=r"line 2: the date 01/02/2024 .* --date-order"):
        read(records)
    assert [read(records, date_order=order)[1].time.month for order in ("dmy", "mdy")] == [2, 1]


def test_a_date_far_down_the_file_settles_the_order(read):
    *posts, contrary = read(timed(*["01/02/2024 10:00"] * 5000, "01/13/2024 10:00", "13/01/2024 10:00"))
    assert {post.time.month for post in posts} == {1}
    assert "month/day/year" in contrary.reason


def test_separate_date_and_time_columns_are_joined(read):
    assert (
        read("Date,Time,Text\n2024-01-31,6:30 PM,rent\n31 Jan 2024 00:00,18:30:00,rent\n")[1].time == MOMENT
    )
    assert read("Date,Time,Text\n2024-01-31,6:30 PM,rent\n")[0].time == MOMENT
