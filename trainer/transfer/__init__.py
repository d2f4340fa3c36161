"""Models for another language, from English labels and a few of its own."""
