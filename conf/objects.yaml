# These are the objects of the paper's Table IV. Sizes are in metres and masses in kilograms. Parts are
# stacked from the table up.
shapes:
  sugar_box:
    mass: 0.1
    parts: [{kind: box, width: 0.038, depth: 0.089, height: 0.175}]
  can:
    mass: 0.1
    parts: [{kind: cylinder, width: 0.066, height: 0.115}]
  screwdriver:  # It stands on its handle, and has a steel shaft.
    mass: 0.097
    parts:
      - {kind: cylinder, width: 0.031, height: 0.105}
      - {kind: cylinder, width: 0.006, height: 0.11, density: 8}
