"""The simulated environment. Importing this package registers the Gymnasium id `aerograsp/Lift-v0`."""

import gymnasium

gymnasium.register(
    "aerograsp/Lift-v0",
    entry_point="aerograsp.envs.single:GraspEnv",
    vector_entry_point="aerograsp.envs.vector:GraspVectorEnv",
)
