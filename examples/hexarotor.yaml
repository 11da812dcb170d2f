# This robot weighs 3 kg. Units are metres, kilograms and newtons; docs/own-robot.md explains each key.
robot:
  masses: {frame: 0.95, battery: 1.0, rotor: 0.12, arm: 0.33}
  battery_behind: 0.1
  rotors: {count: 6, distance: 0.3, radius: 0.12, thrust: 11.5, drag: 0.025}
  arm: {links: [0.2, 0.14], torque: 6}
  gripper: {opening: 0.12, force: 25}
