"""The nightly regression test: baselines, the paired comparison and the reports."""
