# Table II's second baseline: the approach alone for two stages, then the whole task, from normal starts only.
teacher:
  stages:
    approach: &approach
      starts: &normal {normal: 1, near: 0, bridge: 0, lifting: 0}
      rules: {time_limit_steps: 300, approach_only: true}
      reward: {premature_closure: 0}  # with nothing to gain, any cost would teach it never to close
    closure: *approach
    bridge:  # it learns to close here, so it gets the terms on which the curriculum does
      starts: *normal
      rules: {time_limit_steps: 300, gate_distance_m: 0.015, gate_speed_m_s: 0.15}
      reward: {premature_closure: -0.3}
