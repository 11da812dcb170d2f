"""Recurrent PPO for the privileged teacher."""
