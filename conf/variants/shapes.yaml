# A teacher and a student for random boxes and cylinders at any yaw, held by friction.
grasp: contact
object:
  shape: random
  yaws_deg: [-65, -55, -45, -35, -25, -15, -5, 5, 15, 25, 35, 45, 55, 65]

teacher:
  direction: true
  reward: {timely_closure: 0.4, turn_progress: 10, wrong_side: -0.5, visibility: -0.6}
  stages:
    approach: {rules: {time_limit_steps: 100}}
    closure: {rules: {time_limit_steps: 120}}
