"""Which column holds which field of a post, by the usual names and by each platform's own."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta, timezone, tzinfo

from streams.errors import InputError
from streams.sources import limits

# Each field's names, the likeliest first. Case, spaces and punctuation do not count, and a dot also
# leads into a nested object. `day` is a date column beside a column that holds only the time of day.
USUAL_NAMES = {
    "id": "id_str tweet_id id post_id status_id submission_id message_id uri mid 微博id",
    "text": "note_tweet.text extended_tweet.full_text record.text full_text text selftext body "
    "content raw_content message post_text tweet_text post_body post_content "
    "text_content message_text tweet post comment caption sentence 微博正文 正文 微博内容 评论内容 内容 "
    "description",
    "title": "title post_title submission_title headline spoiler_text 标题",
    "time": "record.createdAt created_utc time_utc timestamp_utc datetime_utc created_at_utc date_utc time "
    "created_at timestamp datetime created created_time create_time creation_time created_on published_at "
    "published publish_time posted_at posted posted_on post_time time_posted time_created tweet_created "
    "utc 完整日期 发布时间 时间",
    "day": "date created_date creation_date date_created post_date date_posted publish_date published_date "
    "publication_date day 日期",
    "author": "author.username author.did account.acct user.screen_name user.username author author_name "
    "username screen_name user_id author_id user handle account 用户id 用户昵称",
    "community": "community subreddit subreddit_name forum channel board group",
    "language": "language lang",
    "platform": "platform",
    "comments": "public_metrics.reply_count num_comments comments comment_count comments_count "
    "number_of_comments total_comments reply_count replies_count replies 评论数",
    "likes": "public_metrics.like_count likes like_count likes_count favorite_count favourites_count upvotes "
    "attitudes_count 点赞数",
    "reposts": "public_metrics.retweet_count reposts repost_count reposts_count retweet_count retweets "
    "retweets_count reblogs_count num_crossposts shares 转发数",
    "is_repost": "is_repost is_retweet retweeted_status referenced_tweets.retweeted.id retweet_id reblog "
    "crosspost_parent",
    "image": "image image_file image_path image_name images photo picture",
}
FIELDS = tuple(USUAL_NAMES)
CLEAR_HEADER = 3
# A table of comments repeats the id and title of the post that each answers. They are not the comment's.
_COMMENT_MARKS = frozenset({"commentid", "commentbody", "commenttext"})
_COMMENT_NAMES = {
    "id": "comment_id id",
    "text": "comment_body comment_text comment body text content message",
    "title": "",
    "time": "comment_created_utc comment_created comment_time comment_date " + USUAL_NAMES["time"],
    "author": "comment_author " + USUAL_NAMES["author"],
}
_LIKE_A_NAME = re.compile(r"[^\W\d][\w.]{0,30}(?: \w{1,15})?")

Path = tuple[str, ...]


@dataclass(frozen=True)
class Shape:
    """A kind of export. It is known by any one of its `marks`, each a set of columns that it has.

    `names` replace the usual ones, and a row falls back from one to the next where it is empty.
    """

    name: str
    platform: str = ""
    marks: tuple[str, ...] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    zone: tzinfo | None = None
    verbatim: bool = False  # Its text is taken as it is. Any other has its HTML entities decoded.
    markup: bool = False  # Its text may hold HTML tags.
    zone_in_ids: bool = False


OWN = Shape("Stresswatch", verbatim=True)
_EXPORT = Shape("general", markup=True)
_PLATFORMS = (
    Shape(
        "Meltwater",
        "meltwater",
        ("hit_sentence",),
        {
            "id": "tweet_id document_id url",
            "text": "hit_sentence opening_text",
            "author": "influencer author_handle author_name",
            "platform": "source source_name",
            "comments": "replies comments",
            "reposts": "retweets shares",
        },
        zone_in_ids=True,
    ),
    Shape(
        "Weibo",
        "weibo",
        ("微博正文", "微博内容", "正文 转发数", "attitudes_count", "bid text"),
        {"is_repost": "retweet_id retweet retweeted_status 源微博id"},
        zone=timezone(timedelta(hours=8)),
        markup=True,
    ),
    Shape(
        "Mastodon",
        "mastodon",
        ("content reblogs_count", "content spoiler_text", "content account uri"),
        {"text": "content"},
        markup=True,
    ),
    Shape(
        "Bluesky",
        "bluesky",
        ("uri record", "uri did"),
        {"id": "uri", "author": "author.did did", "language": "record.langs langs"},
        verbatim=True,
    ),
    Shape(
        "Reddit",
        "reddit",
        ("subreddit", "selftext", "created_utc", "link_id body", "score url title", "score num_comments"),
        {"likes": "comment_score score ups upvotes"},
    ),
    Shape(
        "X",
        "twitter",
        (
            "tweet_id", "tweet", "id_str", "retweet_count", "public_metrics", "referenced_tweets",
            "edit_history_tweet_ids", "public_metrics.like_count", "author_id conversation_id", "__twarc",
        ),
    ),
)  # fmt: skip


class NoTextError(InputError):
    """A table or record has no column that could hold a post's text."""

    def __init__(self, names: Iterable[str], columns: Mapping[str, str]) -> None:
        # Without a header these are the cells of a post, so they are shown only if all look like names.
        names = [name.strip() for name in names if name.strip()]
        plain = len(names) > 1 and all(map(_LIKE_A_NAME.fullmatch, names))
        missing = f"no column is named {columns['text']!r}" if "text" in columns else "no column holds text"
        among = " among " + ", ".join(names[:30]) if plain else ""
        super().__init__(
            f"{missing}{among}. Name it with --column text=NAME. "
            "Posts are read from CSV or Excel with a header row, Parquet, JSON and JSON Lines."
        )


def _bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def find_fields(keys: Sequence[str], columns: Mapping[str, str]) -> tuple[Shape, dict[str, list[Path]]]:
    """The shape of a record with these keys, and where each of its fields may be. `columns` overrules."""
    keys = keys[: limits.COLUMNS]
    by_name = {_bare(key): key for key in reversed(keys) if len(key) <= 200}
    if {"id", "time", "text"} <= set(keys):
        shape = OWN
    else:
        marked = (
            shape
            for shape in _PLATFORMS
            if any(all(_bare(name) in by_name for name in mark.split()) for mark in shape.marks)
        )
        shape = next(marked, OWN if "text" in by_name else _EXPORT)
    names = shape.names
    if not _COMMENT_MARKS.isdisjoint(by_name) and shape is not OWN:
        names = {**names, **_COMMENT_NAMES}
    found: dict[str, list[Path]] = {}
    for name, usual in USUAL_NAMES.items():
        if name in columns:
            candidates = [columns[name]] if columns[name] else []
        elif shape is OWN and name in keys:
            candidates = [name]
        else:
            candidates = names.get(name, usual).split()
        for candidate in candidates:
            outer, *inner = candidate.split(".")
            if key := candidate if candidate in keys else by_name.get(_bare(candidate)):
                found.setdefault(name, []).append((key,))
                if name not in shape.names:
                    break
            elif inner and outer in keys:
                found.setdefault(name, []).append((outer, *inner))
    return shape, found


def header_score(cells: Sequence[str], columns: Mapping[str, str]) -> int:
    """0 for a row that cannot be a header of posts, and at least CLEAR_HEADER for one that surely is."""
    found = find_fields(cells, columns)[1]
    flat = {name: paths[-1][0] for name, paths in found.items() if len(paths[-1]) == 1}
    if "text" not in flat:
        return 0 if "text" in columns or "title" not in flat else min(len(flat), CLEAR_HEADER)
    return 1 + len(flat) + ("text" in columns or flat["text"] == "text")
