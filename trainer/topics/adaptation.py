"""Domain adaptation: an encoder goes on learning to fill in masked tokens, on a community's own posts."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm
from transformers import AutoModelForMaskedLM, AutoTokenizer, PreTrainedModel, get_linear_schedule_with_warmup

from modelserver.bundle import Floats, new_folder, require_free
from modelserver.tokens import Ints, Splitter
from trainer.network import OVERLAP, WINDOW
from trainer.topics.encoder import openings
from trainer.topics.pretrained import loading

_MASKED = 0.15
_BATCH = 16
_HELD_OUT = 0.05
_MOST_HELD_OUT = 64
_RATE, _NEW_HEAD_RATE = 1e-4, 2e-3
_ANCHOR = 5.0


class Losses(NamedTuple):
    """The cross-entropy of masked tokens in posts that training never saw."""

    before: float
    after: float


class _Batch(NamedTuple):
    ids: Tensor
    present: Tensor
    chosen: Tensor
    targets: Tensor


def adapt(name: str, texts: Sequence[str], vectors: Floats, out: Path, epochs: int, seed: int = 0) -> Losses:
    """Train the encoder `name` on two or more texts, and save it in `out` as a Transformers folder.

    A sentence encoder comes without a head for masked tokens, and nothing in their loss keeps the mean of
    its tokens meaningful. So it gets a new head, and is also drawn towards the `vectors` that it gave before.
    """
    require_free(out)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        learner = _Learner(name, np.random.default_rng(seed))
        ids = openings(learner.splitter, texts)
        held_out, training = np.split(
            learner.chance.permutation(len(ids)), [min(_MOST_HELD_OUT, max(1, int(_HELD_OUT * len(ids))))]
        )
        checks = [learner.masked([ids[place] for place in some]) for some in learner.batches(held_out, ids)]
        learner.start_head([ids[place] for place in training])
        before = learner.check(checks)
        steps = [batch for _ in range(epochs) for batch in learner.batches(training, ids)]
        learner.train(steps, ids, torch.from_numpy(vectors))
        after = learner.check(checks)
    with new_folder(out) as staged:
        learner.model.save_pretrained(staged)
        learner.tokenizer.save_pretrained(staged)
    return Losses(before, after)


class _Learner:
    def __init__(self, name: str, chance: np.random.Generator) -> None:
        self.model: PreTrainedModel
        with loading(name):
            self.model, report = AutoModelForMaskedLM.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True
            )
            self.tokenizer = AutoTokenizer.from_pretrained(name)
            # A second copy, as the splitter changes the one that it is given.
            self.splitter = Splitter(AutoTokenizer.from_pretrained(name).backend_tokenizer, WINDOW, OVERLAP)
        self.chance = chance
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        nn.Module.to(self.model, self._device)
        self._encoder = self.model.base_model
        (self._head,) = (part for part in self.model.children() if part is not self._encoder)
        self._new_head = bool(report["missing_keys"])
        config = self.model.config  # It is saved, so that a second adaptation keeps the second loss too.
        self._anchored = self._new_head or getattr(config, "sentence_encoder", False)
        config.update({"sentence_encoder": self._anchored})
        # The token table is half of a small encoder, and few posts say little about most of its rows.
        self.model.get_input_embeddings().requires_grad_(False)

    def start_head(self, ids: Sequence[Ints]) -> None:
        """A new head starts from the tokens' frequencies, and too weak to disturb the encoder."""
        if self._new_head:
            bias = self.model.get_output_embeddings().get_parameter("bias")
            counts = np.bincount(np.concatenate([one[1:-1] for one in ids]), minlength=len(bias))
            bias.detach().copy_(torch.from_numpy(np.log(counts + 0.1)))
            for part in self._head.modules():
                if isinstance(part, nn.LayerNorm):
                    nn.init.constant_(part.weight, 0.3)

    def batches(self, places: Ints, ids: Sequence[Ints]) -> list[Ints]:
        """Posts of like length together, in random order."""
        ranked = np.array(sorted(self.chance.permutation(places), key=lambda place: len(ids[place])))
        return [ranked[at : at + _BATCH] for at in self.chance.permutation(range(0, len(ranked), _BATCH))]

    def masked(self, posts: Sequence[Ints]) -> _Batch:
        """As BERT does: of the chosen tokens, 80% are masked, 10% replaced at random and 10% left."""
        ids = np.full((len(posts), max(map(len, posts))), self.tokenizer.pad_token_id)
        present, chosen = np.zeros((2, *ids.shape), bool)
        for row, post in enumerate(posts):
            ids[row, : len(post)], present[row, : len(post)] = post, True
            inner = self.chance.permutation(len(post) - 2) + 1
            chosen[row, inner[: max(1, round(_MASKED * len(inner)))]] = True
        targets = ids[chosen]
        fate, others = self.chance.random(len(targets)), self.chance.choice(len(self.tokenizer), len(targets))
        ids[chosen] = np.select([fate < 0.8, fate < 0.9], [self.tokenizer.mask_token_id, others], targets)
        return _Batch(*(torch.from_numpy(part).to(self._device) for part in (ids, present, chosen, targets)))

    @torch.no_grad()
    def check(self, batches: Sequence[_Batch]) -> float:
        self.model.eval()
        return float(torch.cat([self._read(batch)[0] for batch in batches]).mean())

    def train(self, steps: Sequence[Ints], ids: Sequence[Ints], vectors: Tensor) -> None:
        body, head = (
            [p for p in part.parameters() if p.requires_grad] for part in (self._encoder, self._head)
        )
        optimiser = torch.optim.AdamW(body, lr=_RATE, fused=True)
        optimiser.add_param_group({"params": head, "lr": _NEW_HEAD_RATE if self._new_head else _RATE})
        schedule = get_linear_schedule_with_warmup(optimiser, len(steps) // 10, len(steps))
        # No dropout: masking is noise enough, and it is slow on a CPU.
        self.model.eval()
        for places in tqdm(steps, desc="Adapting", unit=" steps", disable=None):
            losses, means = self._read(self.masked([ids[place] for place in places]))
            loss = losses.sum() / max(1, len(losses))
            if self._anchored:
                anchors = vectors[torch.from_numpy(places)].to(self._device)
                loss = loss + _ANCHOR * (1 - torch.cosine_similarity(means, anchors)).mean()
            loss.backward()
            nn.utils.clip_grad_norm_([*body, *head], 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()

    def _read(self, batch: _Batch) -> tuple[Tensor, Tensor]:
        """Each chosen token's loss, and each post's direction. Only chosen tokens pay for the vocabulary."""
        hidden = self._encoder(batch.ids, attention_mask=batch.present).last_hidden_state
        losses = nn.functional.cross_entropy(
            self._head(hidden[batch.chosen]), batch.targets, reduction="none"
        )
        return losses, (hidden * batch.present[..., None]).sum(dim=1)
