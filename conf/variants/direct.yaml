# Table II's first baseline: normal starts only, on the curriculum's schedule of rewards, gates and PPO.
# It gets longer episodes than the curriculum, to reach the object. With 6 s from the start, its early
# samples would lie far from the table and it would learn the approach later.
teacher:
  stages:
    approach:
      starts: &normal {normal: 1, near: 0, bridge: 0, lifting: 0}
      rules: {time_limit_steps: 100}
    closure:
      starts: *normal
      rules: {time_limit_steps: 150}
    bridge:
      starts: *normal
