"""The losses of PPO and of distillation."""
