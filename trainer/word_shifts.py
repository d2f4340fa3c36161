"""Moving the embeddings of a few words. That changes no post without them, so they can learn fast."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from trainer.network import Network


@contextmanager
def word_shifts(network: Network, words: Mapping[str, float]) -> Iterator[tuple[nn.Parameter, float]]:
    """Trainable additions to the embeddings, which are merged in at the end, and an embedding's usual size.

    `words` gives each word's share of the rate.
    """
    table = network.encoder.get_submodule("embeddings.word_embeddings")
    weight = table.get_parameter("weight").detach()
    slots, shares = torch.zeros(len(weight), dtype=torch.long), torch.zeros(len(weight), 1)
    for slot, word in enumerate(sorted(words, key=words.__getitem__), 1):
        tokens = _rarest_tokens(network, word)
        slots[tokens], shares[tokens] = slot, words[word]
    shifts = nn.Parameter(torch.zeros(len(words) + 1, weight.shape[1]), requires_grad=bool(words))

    def additions(tokens: Tensor) -> Tensor:
        return shares[tokens] * embedding(slots[tokens], shifts, 0)

    with table.register_forward_hook(lambda _, inputs, rows: rows + additions(inputs[0])):
        yield shifts, float(weight[::16].std())
    moved = slots.nonzero()[:, 0]
    weight[moved] += additions(moved).detach()


def _rarest_tokens(network: Network, word: str) -> list[int]:
    """One for each spelling, as its other pieces are those of many words. Rarer tokens have higher ids."""
    spellings = [space + form for form in (word, word.title()) for space in ("", " ")]
    encodings = network.splitter.tokenizer.encode_batch(spellings, add_special_tokens=False)
    return [max(encoding.ids) for encoding in encodings if encoding.ids]
