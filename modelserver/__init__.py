"""Text in, readings out: model bundles, tokenising, decoding and the runtime."""
