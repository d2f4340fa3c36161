"""The multilingual encoders that have a short name, and which of them is the default."""

ENCODERS = {
    "xlm-r-large": "FacebookAI/xlm-roberta-large",
    "xlm-r": "FacebookAI/xlm-roberta-base",
    "labse": "sentence-transformers/LaBSE",
    "mbert": "google-bert/bert-base-multilingual-cased",
    "small": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


def resolve(name: str | None, *, spans: bool) -> str:
    """A name on the hub, or a folder. Spans need fine-tuning, which is slow with the large one."""
    name = name or ("xlm-r" if spans else "xlm-r-large")
    return ENCODERS.get(name.lower(), name)
