"""A transformers model in this process, which scores the label words."""

import copy
import inspect
import math
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from modelserver.errors import ModelError
from trainer.prompting.prompts import Answer, Prompt, Unusable

_LONGEST_REPLY = 48  # Tokens.
_LONGEST_PROMPT = 8192  # Tokens, whatever the model allows: attention's memory grows with the square.


class LocalModel:
    """A causal or an encoder-decoder model, from a folder or by its name on the hub.

    A causal model reads a prompt's instructions and examples once, and each post continues from their cache.
    """

    def __init__(self, name: str) -> None:
        try:
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            self._is_causal = not config.is_encoder_decoder
            kind = AutoModelForCausalLM if self._is_causal else AutoModelForSeq2SeqLM
            self._tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self._model: Any = kind.from_pretrained(
                name, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
            )
        except (OSError, ValueError, ImportError, SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ModelError(
                f"{name} cannot be loaded ({cause}). Give a language model's folder or "
                "its name on the hub, or --endpoint for a model that is served."
            ) from error
        if any(each.endswith("MaskedLM") for each in config.architectures or ()):
            raise ModelError(f"{name} is an encoder, and cannot answer a prompt. Give a language model.")
        if "past_key_values" not in inspect.signature(self._model.forward).parameters:
            raise ModelError(f"{name} keeps no key-value cache. Serve it, and give --endpoint.")
        self._is_chat = self._is_causal and bool(self._tokenizer.chat_template)
        self._room = min(getattr(config, "max_position_embeddings", _LONGEST_PROMPT), _LONGEST_PROMPT)
        self._prompt: Prompt | None = None
        self._shared: list[int] = []
        self._cache: Any = None

    @torch.inference_mode()
    def classify(self, prompt: Prompt, text: str) -> Answer:
        """The class whose word is likeliest, by the summed log-probability of its tokens."""
        words = [self._word(word) for word in prompt.wording.words.values()]
        if len(set(map(tuple, words))) < len(words):
            raise ModelError("The model's vocabulary cannot tell the label words apart. Use other --prompts.")
        longest = max(map(len, words))
        tokens = self._fitting(prompt, text, longest)
        targets = torch.tensor([word + word[-1:] * (longest - len(word)) for word in words])
        logits = (
            self._continued(prompt, tokens, targets) if self._is_causal else self._decoded(tokens, targets)
        )
        each = logits.log_softmax(-1).gather(-1, targets[..., None])[..., 0]
        totals = torch.stack([row[: len(word)].sum() for row, word in zip(each, words, strict=True)])
        scores = dict(zip(prompt.wording.words, totals.softmax(0).tolist(), strict=True))
        best, second, *_ = sorted(scores, key=scores.__getitem__, reverse=True)
        if math.isnan(scores[best]) or scores[best] == scores[second]:
            raise Unusable("no likeliest word")
        return Answer(best, scores)

    @torch.inference_mode()
    def reply(self, prompt: Prompt, text: str) -> str:
        """The greedy continuation. A model without a chat template answers in one line."""
        tokens = self._fitting(prompt, text, _LONGEST_REPLY)
        inputs = torch.tensor([tokens])
        cache = self._start(prompt, tokens)[1] if self._is_causal else None
        written = self._model.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            past_key_values=cache,
            max_new_tokens=_LONGEST_REPLY,
            do_sample=False,
            num_beams=1,
        )[0, len(tokens) if self._is_causal else 1 :]
        reply = self._tokenizer.decode(written, skip_special_tokens=True).lstrip()
        if not self._is_chat and "\n" in reply:
            return reply.partition("\n")[0]
        if len(written) == _LONGEST_REPLY:
            raise Unusable("cut short")
        return reply

    def _tokens(self, prompt: Prompt, text: str) -> list[int]:
        messages = prompt.messages(text)
        if self._is_chat:
            written = self._tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
            )
        else:
            forms = {"user": "{}\n[ANSWER]", "assistant": " {}\n\n"}
            written = "".join(forms[message["role"]].format(message["content"]) for message in messages)
        return self._tokenizer.encode(written, add_special_tokens=not self._is_chat, verbose=False)

    def _word(self, word: str) -> list[int]:
        """As it is spelt after the prompt: with a space in running text, and without at a turn's start."""
        if self._is_chat or not self._is_causal:
            return self._tokenizer.encode(word, add_special_tokens=False)
        before, whole = (self._tokenizer.encode(x, add_special_tokens=False) for x in ("]", f"] {word}"))
        return whole[len(before) :]

    def _fitting(self, prompt: Prompt, text: str, answer: int) -> list[int]:
        tokens = self._tokens(prompt, text)
        if len(tokens) + answer <= self._room:
            return tokens
        if len(self._tokens(prompt, "")) + answer >= self._room:
            raise ModelError(f"The prompt alone fills the model's {self._room:,} tokens. Lower --shots.")
        raise Unusable("too long")

    def _start(self, prompt: Prompt, tokens: list[int]) -> tuple[int, Any]:
        """How many of the tokens have been read already, and a copy of their cache."""
        if prompt != self._prompt:
            pairs = zip(self._tokens(prompt, "a"), self._tokens(prompt, "?"), strict=False)
            shared = [token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
            # The last shared token may merge with a post's first characters.
            self._prompt, self._shared, self._cache = prompt, shared[:-1], None
            if self._shared:
                self._cache = self._read([self._shared], None, 1).past_key_values
        if tokens[: len(self._shared)] != self._shared:
            return 0, None
        return len(self._shared), copy.deepcopy(self._cache)

    def _read(self, rows: Sequence[Sequence[int]], cache: Any, keep: int) -> Any:
        return self._model(torch.tensor(rows), past_key_values=cache, use_cache=True, logits_to_keep=keep)

    def _continued(self, prompt: Prompt, tokens: list[int], targets: torch.Tensor) -> torch.Tensor:
        """The logits for each token of each word. The post is read once, and the words side by side."""
        done, cache = self._start(prompt, tokens)
        read = self._read([tokens[done:]], cache, 1)
        words, length = targets.shape
        first = read.logits[:, -1:].expand(words, -1, -1)
        if length == 1:
            return first
        read.past_key_values.reorder_cache(torch.zeros(words, dtype=torch.long))
        return torch.cat([first, self._read(targets[:, :-1].tolist(), read.past_key_values, 0).logits], 1)

    def _decoded(self, tokens: list[int], targets: torch.Tensor) -> torch.Tensor:
        encoded = self._model.get_encoder()(torch.tensor([tokens])).last_hidden_state
        return self._model(encoder_outputs=(encoded.expand(len(targets), -1, -1),), labels=targets).logits
