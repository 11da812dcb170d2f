# This arm has no joint that turns it sideways, and the robot's only camera is on its wrist.
robot:
  arm: {joints: [shoulder_pitch, elbow_pitch]}
  cameras:
    body: {enabled: false}
