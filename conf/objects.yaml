# Metres and kilograms.
object:
  shape: cylinder
  mass: null  # the shape's own: 0.1 for the cylinder
  yaws_deg: []  # any that can be grasped for a mesh or `procedural`, and otherwise 0
  radius: 0.02
  height: 0.095
  grasp_height: 0.0675
  # None of these resembles one of the shapes below.
  random: {count: 200, seed: 0, width: [0.024, 0.072], height: [0.08, 0.2], mass: [0.04, 0.25]}
  procedural: {count: 200, seed: 1893, training_count: 500, training_seed: 0}
  mesh: null
  units: m
  up: null  # the format's own
  grasp_point: []  # found

# The objects of the paper's Table IV. Parts are stacked from the table up.
shapes:
  sugar_box:
    mass: 0.1
    parts: [{kind: box, width: 0.038, depth: 0.089, height: 0.175}]
  can:
    mass: 0.1
    parts: [{kind: cylinder, width: 0.066, height: 0.115}]
  screwdriver:  # on its handle, with a steel shaft
    mass: 0.097
    parts:
      - {kind: cylinder, width: 0.031, height: 0.105}
      - {kind: cylinder, width: 0.006, height: 0.11, density: 8}
