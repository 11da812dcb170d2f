# This is the first baseline of the paper's Table II. It has normal starts only, with the curriculum's
# schedule of rewards, gates and PPO settings.
teacher:
  stages:
    approach:
      starts: &normal {normal: 1, near: 0, bridge: 0, lifting: 0}
      # Episodes are longer than the curriculum's, so that the robot can reach the object. With the full 6 s
      # from the start, the early samples would lie far from the table and the approach would be learnt later.
      rules: {time_limit_steps: 100}
    closure:
      starts: *normal
      rules: {time_limit_steps: 150}
    bridge:
      starts: *normal
