"""Each platform's shape, on made-up posts."""

import io
import json
from datetime import UTC, datetime

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.json import encode

from streams.sources.envelopes import MARKS
from warehouse.records import Deletion, Post

NOON = datetime(2024, 2, 1, 12, tzinfo=UTC)
EPOCH = int(NOON.timestamp())
REDDIT = {
    "id": "x1",
    "created_utc": EPOCH,
    "subreddit": "college",
    "author": "ann",
    "score": 3,
    "likes": None,
}


def test_reddit_times_of_every_year_s_type_are_one_instant(read):
    posts = read([REDDIT | {"body": "hi", "created_utc": time} for time in (EPOCH, float(EPOCH), str(EPOCH))])
    assert posts == [Post("x1", "hi", NOON, "reddit", "college", "ann", likes=3)] * 3


@pytest.mark.parametrize(
    "body",
    [
        {"selftext": "[removed]"},
        {"selftext": "[deleted]"},
        {"selftext": "[ Removed by reddit in response to a copyright notice. ]"},
        {"selftext": None},
        {},
    ],
)
def test_a_removed_reddit_post_keeps_only_its_title(read, body):
    titled, bare = read([REDDIT | body | {"title": "Finals"}, REDDIT | body | {"author": "[deleted]"}])
    assert (titled.text, bare.text, bare.author) == ("Finals", "", "")


def test_entities_are_decoded_and_title_joins_body(read):
    (post,) = read(
        [REDDIT | {"title": "rent &amp; bills", "selftext": "&gt; a &lt;3 x.org?a&copy=1&amp;#x200B;"}]
    )
    assert post.text == "rent & bills\n\n> a <3 x.org?a&copy=1\u200b"


def test_reddit_api_pages(read):
    record = REDDIT | {"title": "Finals"}
    listing = {"kind": "Listing", "data": {"children": [{"kind": "t3", "data": record}]}}
    assert read([listing, {"data": [record]}, {"data": []}]) == read([record, record])


def test_a_table_of_comments_does_not_take_its_posts_id_or_title(read):
    posts = read(
        "post_id,post_title,comment_body,created_utc\n"
        "p,Rent,same,2024-02-01 12:00\np,Rent,no,2024-02-01 12:00\n",
        time_zone="Asia/Tokyo",
    )
    assert [(post.text, post.time) for post in posts] == [("same", NOON), ("no", NOON)]
    assert posts[0].id != posts[1].id


def test_twarc_pages_flattened_tweets_and_tables_agree(read):
    user = {"id": "9", "username": "ann"}
    tweet = {
        "id": "5",
        "text": "a &amp; b",
        "created_at": "2024-02-01T12:00:00.000Z",
        "author_id": "9",
        "lang": "en",
    }
    tweet |= {"public_metrics": {"like_count": 2}, "referenced_tweets": [{"type": "retweeted", "id": "4"}]}
    page = {"data": [tweet], "includes": {"users": [user], "tweets": [tweet | {"id": "4"}]}, "__twarc": {}}
    table = (
        "id,referenced_tweets.retweeted.id,created_at,text,lang,public_metrics.like_count,author.username\n"
        "5,4,2024-02-01T12:00:00.000Z,a &amp; b,en,2,ann\n"
    )
    expected = [Post("5", "a & b", NOON, "twitter", author="ann", language="en", likes=2, is_repost=True)]
    assert read([page, {"meta": {"result_count": 0}, "__twarc": {}}]) == expected
    assert read([tweet | {"author": user}]) == read(table) == expected


def test_a_jetstream_capture_gives_posts_and_deletions_and_doubts_the_client_s_clock(read):
    def event(operation, created="", collection="app.bsky.feed.post"):
        record = {"text": "a &amp; b", "createdAt": created, "langs": ["en-GB"]}
        commit = {"operation": operation, "collection": collection, "rkey": "k", "record": record}
        return {"did": "did:plc:a", "time_us": (EPOCH + 2) * 10**6, "kind": "commit", "commit": commit}

    times = ["2024-02-01T12:00:00Z", "2099-01-01T00:00:00Z", "2014-01-01T00:00:00Z", "soon"]
    others = [event("create", collection="app.bsky.feed.like"), event("delete")]
    others += [{"did": "did:plc:a", "time_us": 1, "kind": kind, kind: {}} for kind in ("identity", "account")]
    *posts, deletion = read([event("create", time) for time in times] + others)
    uri = "at://did:plc:a/app.bsky.feed.post/k"
    assert posts[0] == Post(uri, "a &amp; b", NOON, "bluesky", author="did:plc:a", language="en")
    assert [post.time for post in posts[1:]] == [NOON.replace(second=2)] * 3
    assert deletion == Deletion(uri, "bluesky")


def test_mastodon_html_becomes_text(read):
    content = (
        '<p>Rent &amp; <a href="https://x.example">#<span>bills</span></a><br />&lt;b&gt; <3</p><p>Help</p>'
    )
    status = {
        "id": "1",
        "created_at": NOON.isoformat(),
        "content": content,
        "spoiler_text": "Money",
        "reblog": None,
    }
    status["account"] = {"acct": "ann@x.example"}
    post, boost = read(json.dumps([status, status | {"id": "2", "content": "", "reblog": status}]))
    assert post == Post(
        "1", "Money\n\nRent & #bills\n<b> <3\n\nHelp", NOON, "mastodon", author="ann@x.example"
    )
    assert boost.is_repost


def test_weibo_tables_are_in_china_s_time(read):
    posts = read(
        "\ufeffid,user_id,微博正文,点赞数,发布时间,retweet_id\r\n"
        "1\t,9,房租,1.2万,2024-02-01 20:00,\r\n2,9,转发,0,2024年2月1日 20:00,1\r\n"
    )
    assert posts[0] == Post("1", "房租", NOON, "weibo", author="9", likes=12_000)
    assert (posts[1].time, posts[1].is_repost) == (NOON, True)
    assert "UTC+08:00" in posts.notes


def test_meltwater_s_zone_is_read_from_its_tweet_ids(read):
    tweet_id = ((EPOCH + 57) * 1000 - 1288834974657) << 22
    content = (
        "Date\tHeadline\tHit Sentence\tSource\tInfluencer\tLanguage\tTweet Id\tTime\tDocument ID\n"
        '01-Feb-2024 05:30PM\tNews\trents\tDaily\t\tEnglish\t\t5:30 PM\t"""d1"""\n'
        f'01-Feb-2024 05:30PM\t\trent\tTwitter\t@ann\tEnglish\t"""{tweet_id}"""\t5:30 PM\t"""d2"""\n'
    ).encode("utf-16")
    article, tweet = read(content)
    assert (article.id, article.time) == ("d1", NOON)
    assert tweet == Post(str(tweet_id), "rent", NOON, "twitter", author="ann", language="en")
    assert read(content, time_zone="UTC")[1].time.hour == 17


def test_long_ids_survive_a_column_with_blanks(read):
    posts = read("id,text\n1290000000000000123,a\n,b\n1290000000000000124,c\n12.0,d\n", need_time=False)
    assert [posts[i].id for i in (0, 2, 3)] == ["1290000000000000123", "1290000000000000124", "12"]


def test_rounded_ids_warn_and_are_not_merged(read):
    book = openpyxl.Workbook()
    for row in (["id", "text"], [1290000000000000123, "a"], [1290000000000000124, "b"]):
        book.active.append(row)
    book.save(excel := io.BytesIO())
    floats = [{"id": 1.29e18, "text": text} for text in "ab"]
    for content in ("id,text\n1.29E+18,a\n1.29E+18,b\n", excel.getvalue(), floats):
        posts = read(content, need_time=False)
        assert len({post.id for post in posts}) == 2
        assert "Warning" in posts.notes


def test_ids_from_content_do_not_depend_on_order_format_or_zone(read):
    rows = [("2024-02-01 12:00", "ann"), ("2024-02-01 12:00", "bo"), ("2024-02-02 12:00", "ann")]
    table = read("time,author,text\n" + "".join(f"{time},{author},rent\n" for time, author in rows))
    again = read([{"text": "rent", "time": t, "author": a} for t, a in reversed(rows)], time_zone="+03:00")
    assert len({post.id for post in table}) == 3
    assert [post.id for post in table] == [post.id for post in reversed(again)]


def test_equal_ids_keep_their_platforms(read):
    own = {"id": "x1", "time": EPOCH, "text": "a"}
    posts = read([REDDIT, own, own | {"platform": "Forum"}]) + read([own], platform="chat")
    assert [post.platform for post in posts] == ["reddit", "", "forum", "chat"]


def test_a_community_keeps_its_first_spelling(read):
    posts = read("text,community\na,Uni\nb, UNI \nc,ｕｎｉ\nd,work\n", need_time=False)
    assert [post.community for post in posts] == ["Uni", "Uni", "Uni", "work"]


def test_titles_alone_are_read_with_a_note(read):
    posts = read("Title,Worry\nRent,due again\n", need_time=False)
    assert posts[0].text == "Rent" and "--column text=NAME" in posts.notes


def test_one_id_for_different_texts_is_a_warning(read):
    assert "share an id" in read("post_id,body\n1,a\n1,b\n", need_time=False).notes


@pytest.mark.parametrize(
    ("cell", "likes"),
    [
        ("1,400", 1400),
        ("1.400", 1400),
        ("1\u00a0400", 1400),
        ("12.0", 12),
        ("1.4K", 1400),
        ("-3", -3),
        ("n/a", None),
        ("inf", None),
    ],
)
def test_counts_as_people_write_them(read, cell, likes):
    assert read(f"text;likes\nrent;{cell}\n", need_time=False)[0].likes == likes


_KEYS = st.sampled_from(
    [
        *sorted(MARKS),
        "id",
        "text",
        "title",
        "time",
        "date",
        "author",
        "lang",
        "likes",
        "did",
        "time_us",
        "commit",
        "includes",
        "reblog",
    ]
)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("2024-02-01"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=4),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(_KEYS, _VALUES, max_size=5))
def test_any_json_gives_only_valid_records(read, fields):
    for record in read([fields, {"text": "rent", "time": EPOCH} | fields]):
        assert encode(record)
        assert not isinstance(record, Post) or (record.id and record.time.tzinfo is UTC)
