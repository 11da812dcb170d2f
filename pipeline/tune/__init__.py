"""Scheduling stages and running them as Tune trials."""
