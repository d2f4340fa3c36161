"""Scoring the detector on stored readings with planted stressors, beside the usual detectors."""
