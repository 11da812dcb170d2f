"""Actions, observations, rewards, terminations, resets and grasp models, for any task."""
