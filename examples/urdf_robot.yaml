# A 2 kg aircraft with a 0.5 m frame and a four-joint arm, read from a URDF as its makers might write it.
# The file has no rotors, servos, cameras or gripper, so these lines add them.
robot:
  urdf: heron_description/urdf/heron.urdf
  parts:
    rotors:
      - {link: motor_front_left, spin: cw}
      - {link: motor_rear_left, spin: ccw}
      - {link: motor_rear_right, spin: cw}
      - {link: motor_front_right, spin: ccw}
    gripper: flange
    gripper_rpy_deg: [0, -90, 0]  # The flange's z axis points out of the arm.
  rotors: {thrust: 13.5, radius: 0.115}
  cameras:
    body: {position: [0.11, 0, 0]}
