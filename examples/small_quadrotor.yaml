# This robot weighs 0.9 kg. Units are metres, kilograms and newtons; docs/own-robot.md explains each key.
robot:
  masses: {frame: 0.3, battery: 0.27, rotor: 0.05, arm: 0.13}
  battery_behind: 0.1
  rotors: {count: 4, distance: 0.17, radius: 0.064, thrust: 6.2, drag: 0.015}
  arm: {links: [0.1, 0.075], torque: 1.5}
  gripper: {opening: 0.09, finger_length: 0.08, force: 10}
  cameras:
    body: {position: [0.092, 0, 0], pitch_deg: 25, blind: 0.12}
    wrist: {position: [-0.095, 0, 0.038], pitch_deg: 15}
