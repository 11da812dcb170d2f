"""Distillation of the teacher into the visual student."""
