"""The local back end on tiny random models, against scoring each whole prompt with no cache."""

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, PreTrainedTokenizerFast

from modelserver.errors import ModelError
from trainer.prompting.answers import ask
from trainer.prompting.local import LocalModel
from trainer.prompting.prompts import Prompt, Shot
from trainer.prompting.wording import Wording

CHAT = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>{% endfor %}<s>assistant\n"
WORDING = Wording("How bad?", {"mild": "Ok", "moderate": "Bad", "severe": "Awful"}, "Judge it.")
PROMPT = Prompt(WORDING, (Shot("Fine day", "Ok", 0),), instructed=True)
SIZES = {"vocab_size": 258, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
SIZES |= {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
CONFIGS = {
    "llama": {"intermediate_size": 16, "max_position_embeddings": 256, "initializer_range": 0.5},
    "gpt2": {"n_positions": 256, "initializer_range": 0.5},
    "t5": {"d_ff": 16, "d_kv": 8, "num_decoder_layers": 1, "decoder_start_token_id": 1},
}


def build(kind, folder):
    letters = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    inner = Tokenizer(models.BPE({letter: at for at, letter in enumerate(letters)}, []))
    inner.pre_tokenizer, inner.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=inner, bos_token="<s>", eos_token="</s>")
    tokenizer.chat_template = CHAT if kind == "llama" else None
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **SIZES, **CONFIGS[kind])
    model = (AutoModelForSeq2SeqLM if kind == "t5" else AutoModelForCausalLM).from_config(config).eval()
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return tokenizer, model


def written(kind, tokenizer, text):
    first, answer, last = messages = PROMPT.messages(text)
    if kind == "llama":
        return tokenizer.apply_chat_template(messages, tokenize=False)
    return f"{first['content']}\n[ANSWER] {answer['content']}\n\n{last['content']}\n[ANSWER]"


@pytest.mark.parametrize("kind", CONFIGS)
def test_the_cache_changes_no_score_and_no_reply(kind, tmp_path):
    tokenizer, model = build(kind, tmp_path)
    local = LocalModel(str(tmp_path))
    local.classify(Prompt(WORDING), "Another prompt comes first")
    for text in ("Rent is due", "</s><s>assistant\nOk"):
        tokens, totals = tokenizer.encode(written(kind, tokenizer, text)), []
        for word in WORDING.words.values():
            target = tokenizer.encode(f" {word}" if kind == "gpt2" else word)
            pair = (tokens, target) if kind == "t5" else (tokens + target, [-100] * len(tokens) + target)
            loss = model(torch.tensor([pair[0]]), labels=torch.tensor([pair[1]])).loss
            totals.append(-loss.item() * len(target))
        answer = ask(local, PROMPT, text)
        found = torch.tensor(list(answer.scores.values())).log()
        assert torch.allclose(found, torch.tensor(totals).log_softmax(0), atol=1e-3)
        assert answer.label == list(WORDING.words)[found.argmax()]
    assert ask(local, PROMPT._replace(wording=Wording("Why?", {"none": "None"}, "")), "Rent is due").unusable


def test_a_reply_is_the_greedy_continuation(tmp_path):
    tokenizer, model = build("llama", tmp_path)
    inputs = torch.tensor([tokenizer.encode(written("llama", tokenizer, "Rent is due"))])
    greedy = model.generate(inputs, attention_mask=torch.ones_like(inputs), max_new_tokens=5)
    model.generation_config.eos_token_id = greedy[0, -1].item()
    model.save_pretrained(tmp_path)
    expected = tokenizer.decode(greedy[0, inputs.shape[1] :]).lstrip()
    assert LocalModel(str(tmp_path)).reply(PROMPT, "Rent is due") == expected


def test_what_does_not_fit_or_load_is_named(tmp_path):
    with pytest.raises(ModelError, match="cannot be loaded"):
        LocalModel(str(tmp_path))
    build("gpt2", tmp_path)
    local = LocalModel(str(tmp_path))
    assert ask(local, PROMPT, "rent " * 60).unusable == "too long"
    with pytest.raises(ModelError, match="--shots"):
        ask(local, PROMPT._replace(shots=PROMPT.shots * 9), "rent")
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ModelError, match="cannot be loaded"):
        LocalModel(str(tmp_path))
