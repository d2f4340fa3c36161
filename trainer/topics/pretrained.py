"""From a Transformers encoder, on the hub or in a folder, to the int8 bundle that reads posts."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from transformers.utils import logging

from modelserver.bundle import Bundle, Card
from modelserver.errors import ModelError
from trainer import export
from trainer.loop.synthetic import ordinary_posts
from trainer.network import Network

_JOINED = 8  # Short posts that make one long enough to fill a window.


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Goes around the loading of an encoder. Heads are dropped or added on purpose, so it is not reported."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise ModelError(
            f"The encoder {name} could not be loaded ({cause}). Check its name and the connection to the "
            "model hub, or give --encoder a folder."
        ) from error
    finally:
        logging.set_verbosity(verbosity)


def quantised(name: str) -> Bundle:
    """The int8 ranges are measured on invented posts, so the bundle holds nothing of anyone's posts."""
    with loading(name), torch.random.fork_rng():
        torch.manual_seed(0)  # The unused heads count towards the bundle's id.
        network = Network.from_pretrained(name)
    posts = [post.text for post in ordinary_posts()]
    posts += [" ".join(posts[at : at + _JOINED]) for at in range(0, len(posts), _JOINED // 2)]
    card = Card(
        name="topic encoder", parent=name, known_failures=("Its heads are untrained: it tags nothing.",)
    )
    return export.to_bundle(network, card, export.measure(network, posts))
