"""From a few labels to a promoted model. Only `candidate` and `variations` lead to torch."""
