"""In-context prompting of a language model. Only `local` needs torch."""
