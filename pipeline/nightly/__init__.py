"""The regression run: baselines, the paired test, and its reports."""
