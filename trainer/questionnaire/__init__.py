"""Estimates of questionnaire answers from the topics of a person's posts, for a consented study."""
