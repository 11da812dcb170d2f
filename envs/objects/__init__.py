"""The objects to grasp: primitives, procedural objects and meshes."""
