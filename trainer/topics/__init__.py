"""Topics of a set of posts: an encoder, its domain adaptation, and BERTopic."""
