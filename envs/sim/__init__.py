"""The MuJoCo scene and the parameters that change between episodes."""
