# Table II's second baseline: the approach alone for half the budget, then the whole task, from normal starts only.
teacher:
  stages:
    approach:
      starts: &normal {normal: 1, near: 0, bridge: 0, lifting: 0}
      rules: {time_limit_steps: 100, approach_only: true}
      reward: &free {premature_closure: 0}  # with nothing to gain, any cost would teach it never to close
    closure:
      starts: *normal
      rules: {time_limit_steps: 150, approach_only: true}
      reward: *free
    bridge:
      starts: *normal
      rules: {gate_distance_m: 0.015, gate_speed_m_s: 0.15, approach_only: true}
      reward: *free
    full:  # it learns to close here, so it gets the terms on which the curriculum does
      rules: {gate_distance_m: 0.015, gate_speed_m_s: 0.15}
      reward: {premature_closure: -0.3}
