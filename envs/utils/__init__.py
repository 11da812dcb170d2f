"""Batched arithmetic, geometry and random numbers, which know nothing of the task."""
