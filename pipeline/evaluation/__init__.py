"""Scoring and recording a policy."""
