"""The checks of `stresswatch doctor`. Each returns what it found, or raises with what is wrong."""

import os
import shutil
import socket
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from urllib.parse import urlsplit

from modelserver.bundle import Bundle, locate
from modelserver.errors import ModelError
from modelserver.routing import Router
from streams.delivery.routes import Email, Route
from streams.errors import InputError
from stresswatch.serving import language_bundles, serving_bundle
from stresswatch.settings import Settings
from warehouse.errors import StoreError

_LEAST_FREE = 1 << 30  # Bytes.
_PORTS = {"http": 80, "https": 443}


def checks(settings: Settings) -> Iterator[tuple[str, Callable[[], str]]]:
    yield "data folder", partial(_folder, settings)
    yield "store", partial(_store, settings)
    yield "Triton" if settings.triton_url else "model", partial(_model, settings)
    if settings.kafka_brokers:
        yield "Kafka", partial(_kafka, settings)
        yield "Kafka retention", partial(_retention, settings)
    for route in settings.routes:
        yield f"route {route.name}", partial(_route, route)


def _folder(settings: Settings) -> str:
    data = settings.data.absolute()
    nearest = next(folder for folder in (data, *data.parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} is not a folder that this user can write to. Give another with --data.")
    free = shutil.disk_usage(nearest).free
    if free < _LEAST_FREE:
        raise InputError(f"{data} has only {free / 1e6:,.0f} MB free. Make room.")
    return f"{data}, {free / 1e9:,.0f} GB free"


def _store(settings: Settings) -> str:
    if not settings.has_store():
        return "none yet; `stresswatch run` makes an embedded one"
    with settings.open_store(create=False) as store:
        version, posts, free = store.rows(
            "SELECT version(), (SELECT count() FROM posts), (SELECT min(free_space) FROM system.disks)"
        )[0]
    if free < _LEAST_FREE:
        raise StoreError(f"ClickHouse has only {free / 1e6:,.0f} MB of disk free. Make room.")
    return f"ClickHouse {version}, {settings.clickhouse_url or 'embedded'}, {posts:,} posts"


def _model(settings: Settings) -> str:
    folder = locate(settings.model, settings.data)
    if not folder.exists():
        if settings.triton_url:
            raise ModelError(f"{settings.model} is not built yet. `stresswatch triton` builds it.")
        return f"{settings.model} is built on first use, which needs the training extra and the model hub"
    taggers = list(map(settings.open_tagger, [_serving(settings), *language_bundles(settings)]))
    Router(taggers[0], taggers[1:])  # It refuses two models for one language.
    for tagger in taggers:
        tagger.tag(["The rent is due."])
    return ", ".join(f"{x.card.name} {x.model_id} ({x.precision}) reads a post" for x in taggers)


def _serving(settings: Settings) -> Bundle:
    try:
        with settings.open_store(create=False) as store:
            return serving_bundle(settings, store)
    except StoreError:  # The store's own check reports it.
        return serving_bundle(settings, None)


def _kafka(settings: Settings) -> str:
    cluster = settings.cluster()

    from streams.kafka_marks import read_marks

    with cluster.reported(), closing(cluster.consumer()) as consumer:
        if missing := {cluster.topic, cluster.dead_letter_topic} - consumer.topics():
            raise InputError(
                f"Kafka has no topic {' or '.join(sorted(missing))}. A worker makes it, unless "
                "kafka_manage_topics is off."
            )
        marks = read_marks(consumer, cluster.topic)
    backlog = sum(mark.backlog for mark in marks.values())
    return f"{cluster.topic} has {len(marks)} partitions, and {backlog:,} messages wait"


def _retention(settings: Settings) -> str:
    settings.cluster().check_retention()
    return "no longer than the store keeps text"


def _route(route: Route) -> str:
    """Only connects: a test message would page somebody."""
    channel = route.channel
    if isinstance(channel, Email):
        address = channel.host, channel.smtp_port
    else:
        url = urlsplit(channel.url.get_secret_value())
        address = url.hostname or "", url.port or _PORTS[url.scheme]
    try:
        socket.create_connection(address, timeout=5).close()
    except OSError as error:
        raise InputError(f"Its host takes no direct connection ({error}). Check its address.") from error
    return "its host takes connections; nothing was sent"
