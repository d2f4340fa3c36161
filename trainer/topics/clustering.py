"""Two ways to group centred unit vectors. Each gives at most `most` groups, as arrays of row numbers."""

from collections.abc import Sequence

import numpy as np

from modelserver.bundle import Floats
from modelserver.tokens import Ints
from trainer.topics.encoder import unit

_DIMENSIONS = 50
_NEIGHBOURS = 15
_ROWS_AT_ONCE = 1024
_PLAIN_RESOLUTION_UP_TO = 500  # Posts. More of them bear finer topics.
_SAME_TOPIC = 0.7  # The cosine of two groups' centres.


def by_graph(vectors: Floats, most: int, seed: int) -> list[Ints]:
    """Communities in the graph of nearest neighbours.

    UMAP lays out that same graph, for HDBSCAN to find its dense parts. Cutting it directly leaves no post
    out, and needs no compiler.
    """
    import networkx

    axes = np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -_DIMENSIONS:]
    reduced = unit(vectors @ axes)
    neighbours = min(_NEIGHBOURS, len(vectors) // 4)
    graph = networkx.empty_graph(len(vectors))
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        nearest = np.argpartition(-reduced[start : start + _ROWS_AT_ONCE] @ reduced.T, neighbours)
        for row, others in enumerate(np.sort(nearest[:, :neighbours]).tolist(), start):
            graph.add_edges_from((row, other) for other in others if other != row)
    resolution = max(1, len(vectors) / _PLAIN_RESOLUTION_UP_TO) ** 0.5
    found = networkx.community.louvain_communities(graph, resolution=resolution, seed=seed)
    return _merged([np.array(sorted(group)) for group in found], vectors, most)


def by_bertopic(texts: Sequence[str], vectors: Floats, most: int, seed: int) -> list[Ints]:
    """The BERTopic library with its usual UMAP and HDBSCAN. Its outliers are in no group."""
    from bertopic import BERTopic
    from umap import UMAP

    reducer = UMAP(_NEIGHBOURS, n_components=5, min_dist=0.0, metric="cosine", random_state=seed, n_jobs=1)
    labels = np.array(BERTopic("multilingual", umap_model=reducer).fit(list(texts), vectors).topics_)
    return _merged([np.flatnonzero(labels == label) for label in range(labels.max() + 1)], vectors, most)


def _merged(groups: list[Ints], vectors: Floats, most: int) -> list[Ints]:
    """Joins groups that say the same, and then those whose joining loses least, down to `most`."""
    while len(groups) > 1:
        centres = unit(np.stack([vectors[group].mean(axis=0) for group in groups]))
        cost = 1 - centres @ centres.T
        np.fill_diagonal(cost, np.inf)
        if cost.min() > 1 - _SAME_TOPIC:
            if len(groups) <= most:
                break
            smallness = 1 / np.array([len(group) for group in groups])
            cost = cost / np.add.outer(smallness, smallness)
        first, second = sorted(divmod(int(cost.argmin()), len(groups)))
        groups[first] = np.concatenate([groups[first], groups.pop(second)])
    return groups
