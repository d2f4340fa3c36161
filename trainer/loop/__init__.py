"""From a few labels to a promoted model. Only `candidate` and `worker` import torch."""
