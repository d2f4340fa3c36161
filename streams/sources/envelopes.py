"""Posts out of the pages, listings and events that APIs wrap them in."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from warehouse.records import Deletion

POST_COLLECTION = "app.bsky.feed.post"
ARCHIVE_OWNER = "x-archive"
_LISTS = (
    "data", "children", "posts", "statuses", "tweets", "submissions", "comments", "weibo", "feed", "items",
    "results", "records", "messages",
)  # fmt: skip
_WRAPPERS = ("tweet", "post", "data")
# Only a record with an object or a list under one of these keys needs unwrapping.
MARKS = frozenset({*_LISTS, *_WRAPPERS, "commit", "identity", "account", "referenced_tweets", "__twarc"})
_CLOCK_SLACK_SECONDS = 600


def unwrap(record: Any, has_text: Callable[[dict[str, Any]], bool]) -> Iterator[Any]:
    """The records within a record, which may be none, or else the record itself."""
    if isinstance(record, list) and record and isinstance(record[0], dict):
        for item in record:
            yield from unwrap(item, has_text)
    elif not isinstance(record, dict) or MARKS.isdisjoint(record):
        yield record
    elif "time_us" in record and "did" in record:
        yield from jetstream(record, trust_client=True)
    elif isinstance(record.get("referenced_tweets"), list):
        kinds = [other.get("type") for other in record["referenced_tweets"] if isinstance(other, dict)]
        yield record | {"is_repost": "retweeted" in kinds}
    elif "annotations" in record and isinstance(record.get("data"), dict):  # A Label Studio task.
        yield {"id": record.get("id")} | record["data"]
    elif record.keys() == {"tweet"} and isinstance(tweet := record["tweet"], dict) and "full_text" in tweet:
        # An X archive names no author. Counted as many, one person could raise an alert alone.
        yield tweet if "user" in tweet else {"author": ARCHIVE_OWNER} | tweet
    elif has_text(record) or (items := _contents(record)) is None:
        yield record
    else:
        for item in _with_authors(items, record.get("includes")):
            yield from unwrap(item, has_text)


def _contents(record: dict[str, Any]) -> list[Any] | None:
    for name in _LISTS:
        items = record.get(name)
        # The comments under something with an id are not all that it holds.
        if isinstance(items, list) and ("id" not in record or (items and name != "comments")):
            return items
    for name in _WRAPPERS:
        if isinstance(item := record.get(name), dict):
            return [item]
    return [] if "__twarc" in record and "id" not in record else None  # A page of no results.


def _with_authors(tweets: list[Any], includes: Any) -> list[Any]:
    """A page of the X API names its authors beside its tweets."""
    if not isinstance(includes, dict) or not isinstance(includes.get("users"), list):
        return tweets
    users = {str(user.get("id")): user for user in includes["users"] if isinstance(user, dict)}

    def signed(tweet: dict[str, Any]) -> dict[str, Any]:
        return {"author": users.get(str(tweet.get("author_id"))), "public_metrics": None} | tweet

    return [signed(tweet) if isinstance(tweet, dict) else tweet for tweet in tweets]


def jetstream(event: dict[str, Any], trust_client: bool) -> Iterator[dict[str, Any] | Deletion]:
    """The post or the deletion in a Jetstream event, if it holds one.

    `createdAt` is whatever the author's app says. It counts only with `trust_client`, and only when it
    lies close to the time at which the service saw the post.
    """
    commit = event.get("commit")
    if not isinstance(commit, dict) or commit.get("collection") != POST_COLLECTION:
        return
    uri = f"at://{event.get('did')}/{POST_COLLECTION}/{commit.get('rkey')}"
    if commit.get("operation") == "delete":
        yield Deletion(uri, "bluesky")
    elif commit.get("operation") == "create":
        post = commit["record"] if isinstance(commit.get("record"), dict) else {}
        seen, claimed = event.get("time_us"), post.get("createdAt")
        yield {
            "uri": uri,
            "time": claimed if trust_client and _is_near(claimed, seen) else seen,
            "text": post.get("text"),
            "did": event.get("did"),
            "langs": post.get("langs"),
        }


def _is_near(claimed: Any, seen_us: Any) -> bool:
    try:
        time = datetime.fromisoformat(claimed)
        return bool(time.tzinfo and abs(time.timestamp() - seen_us / 1e6) <= _CLOCK_SLACK_SECONDS)
    except (TypeError, ValueError, OverflowError):
        return False
