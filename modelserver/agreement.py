"""Checks on the serving machine that int8 gives what float32 gives, and falls back if not."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from modelserver.bundle import Bundle, Floats
from modelserver.runtime import Runtime
from modelserver.tokens import Splitter

_MOST_ERROR = 0.2  # Root mean square of the logits' difference, over that of the logits about their means.
_PROBES = (
    "My landlord put the rent up again and I have no idea how to cover it, with the car loan on top.",
    "finals start monday, i havent slept in days and my parents keep fighting downstairs",
    "The new manager moved our deadline forward. Between the overtime and my back pain I am worn out.",
    "Lovely walk by the river today, then pancakes with my sister! 😊",
    "Ever since the BREAKUP I dread going to parties... and now the biopsy results are 2 weeks late?!",
)


def checked_runtime(bundle: Bundle, splitter: Splitter, threads: int | None, passed: Path | None) -> Runtime:
    """The int8 runtime if it agrees with float32 here, and otherwise the float32 one.

    A pass is remembered in the folder `passed`, under a hash of the int8 results themselves. So another
    CPU or another release of the runtime is checked afresh exactly if it computes anything differently.
    """
    probes = splitter.encode(_PROBES)
    quantised = Runtime(bundle, "int8", threads)
    logits = quantised.logits(probes)
    mark = passed and passed / f"{bundle.model_id}-{xxhash.xxh3_64_hexdigest(logits.tobytes())}"
    if mark and mark.exists():
        return quantised
    exact = Runtime(bundle, "float32", threads)
    if not _agree(logits, exact.logits(probes)):
        logging.getLogger(__name__).warning(
            "On this CPU, model %s disagrees between int8 and float32. Using float32, which is slower.",
            bundle.model_id,
        )
        return exact
    if mark:
        with suppress(OSError):  # With nowhere to write, the check is just made again next time.
            mark.parent.mkdir(exist_ok=True)
            mark.touch()
    return quantised


def _agree(quantised: Floats, exact: Floats) -> bool:
    """Compare logits, not spans: a few spans would flip on near ties, and miss a fault in the other heads."""
    error, spread = np.linalg.norm(quantised - exact), np.linalg.norm(exact - exact.mean(axis=0))
    return bool(error <= _MOST_ERROR * spread)
