"""Checks on the serving machine that the quick precision gives what float32 gives, and falls back if not."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from modelserver.bundle import Bundle, Floats
from modelserver.runtime import Device, Runtime
from modelserver.tokens import Splitter

_MOST_ERROR = 0.2  # Root mean square of the logits' difference, over that of the logits about their means.
_PROBES = (
    "My landlord put the rent up again and I have no idea how to cover it, with the car loan on top.",
    "finals start monday, i havent slept in days and my parents keep fighting downstairs",
    "The new manager moved our deadline forward. Between the overtime and my back pain I am worn out.",
    "Lovely walk by the river today, then pancakes with my sister! 😊",
    "Ever since the BREAKUP I dread going to parties... and now the biopsy results are 2 weeks late?!",
)


def checked_runtime(
    bundle: Bundle, splitter: Splitter, threads: int | None, passed: Path | None, device: Device = "cpu"
) -> Runtime:
    """int8 on a CPU or float16 on a GPU, if that agrees with float32 on the CPU, and otherwise the latter.

    A pass is remembered in the folder `passed`, under a hash of the quick results themselves. So another
    CPU or another release of the runtime is checked afresh exactly if it computes anything differently.
    """
    probes = splitter.encode(_PROBES)
    quick = Runtime(bundle, "int8" if device == "cpu" else "float16", threads, device)
    logits = quick.logits(probes)
    mark = passed and passed / f"{bundle.model_id}-{xxhash.xxh3_64_hexdigest(logits.tobytes())}"
    if mark and mark.exists():
        return quick
    exact = Runtime(bundle, "float32", threads)
    if not _agree(logits, exact.logits(probes)):
        logging.getLogger(__name__).warning(
            "Model %s disagrees here between %s and float32. Using float32 on the CPU, which is slower.",
            bundle.model_id,
            quick.precision,
        )
        return exact
    if mark:
        with suppress(OSError):  # With nowhere to write, the check is just made again next time.
            mark.parent.mkdir(exist_ok=True)
            mark.touch()
    return quick


def _agree(quick: Floats, exact: Floats) -> bool:
    """Compare logits, not spans: a few spans would flip on near ties, and miss a fault in the other heads."""
    error, spread = np.linalg.norm(quick - exact), np.linalg.norm(exact - exact.mean(axis=0))
    return bool(error <= _MOST_ERROR * spread)
