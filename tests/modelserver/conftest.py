import pytest
import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModel

from modelserver.bioes import TAGS
from modelserver.bundle import SHIPPED, Bundle, Card
from modelserver.tagger import Tagger
from trainer import export
from trainer.network import Network

POSTS = [
    "I can't pay my rent this month and it keeps me up at night.",
    "My boss keeps piling on deadlines and I am so stressed about losing my job.",
    "finals are next week and im panicking, i havent studied at all",
    "The credit card debt is crushing me 😭😭 and now the car needs repairs.",
    "Had a great day at the beach with my dog!",
    "My parents' divorce has been really hard on me.\n\nI feel like I have to pick a side.",
    "Waiting for my biopsy results is making me sick with worry.",
    "Ever since the breakup I can't eat or sleep.",
    "so anxious about my job interview tomorrow",
    "The baby was up all night again, and the hospital bills just arrived. I'm exhausted.",
    "rent",
    "I'm scared I will fail my exams, and my roommate's noise doesn't help.",
]
KEYWORDS = {"rent": "S", "credit": "B", "card": "I", "debt": "E"}


def small_tokenizer(kind):
    """A tokenizer like BERT's, like RoBERTa's, or like RoBERTa's with `add_prefix_space`."""
    special = ["<s>", "<pad>", "</s>", "[UNK]", "<mask>"]
    if kind == "bert":
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
        tokenizer.decoder = decoders.WordPiece()
        trainer = trainers.WordPieceTrainer(special_tokens=special, show_progress=False)
    else:
        prefix = kind == "roberta with a prefix space"
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=prefix)
        tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), True, prefix)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([*POSTS, *KEYWORDS], trainer)
    return tokenizer


@pytest.fixture(scope="session")
def posts():
    return POSTS


@pytest.fixture(scope="session")
def small_network():
    """Makes a network with random weights, large enough that attention and positions matter."""

    def make(kind="bert", **settings):
        torch.manual_seed(0)
        tokenizer = small_tokenizer(kind)
        config = AutoConfig.for_model(
            kind.split()[0],
            vocab_size=tokenizer.get_vocab_size(),
            hidden_size=32,
            intermediate_size=48,
            num_hidden_layers=2,
            num_attention_heads=4,
            initializer_range=0.15,
            **settings,
        )
        network = Network(AutoModel.from_config(config, add_pooling_layer=False), tokenizer)
        for name, parameter in network.named_parameters():
            if name.endswith("bias") or "LayerNorm" in name:
                parameter.data += 0.1 * torch.randn_like(parameter)
        return network.eval()

    return make


@pytest.fixture(scope="session", params=["bert", "roberta", "roberta with a prefix space"])
def keyword_tagger(request, small_network):
    """A real bundle whose weights are set to find "rent" and "credit card debt", and nothing else."""
    network = small_network(request.param)
    tokenizer = network.splitter.tokenizer
    for name, parameter in network.named_parameters():
        if not name.startswith("crf"):
            parameter.data.fill_(name.endswith("LayerNorm.weight"))
    for token, row in enumerate(network.encoder.embeddings.word_embeddings.weight.data):
        row[TAGS.index(KEYWORDS.get(tokenizer.decode([token]).strip(), "O"))] = 1
    network.emissions.weight.data[:, : len(TAGS)] = 2 * torch.eye(len(TAGS))
    card = Card(name="keywords", parent="")
    return Tagger(export.to_bundle(network, card, export.measure(network, POSTS)), precision="int8")


@pytest.fixture(scope="session")
def fast_bundle():
    return Bundle.load(SHIPPED / "fast")


@pytest.fixture(scope="session")
def fast(fast_bundle):
    return Tagger(fast_bundle)
