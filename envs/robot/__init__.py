"""The robot: its description, its MuJoCo model and its interface to a policy."""
