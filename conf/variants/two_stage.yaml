# This is the second baseline of the paper's Table II. It trains the approach alone for about half the budget, and
# then the whole task, from normal starts only.
teacher:
  stages:
    approach:
      starts: &normal {normal: 1, near: 0, bridge: 0, lifting: 0}
      rules: {time_limit_steps: 100, approach_only: true}
      # Closing gains nothing yet, so any cost would teach the teacher never to close.
      reward: &free {premature_closure: 0}
    closure:
      starts: *normal
      rules: {time_limit_steps: 150, approach_only: true}
      reward: *free
    bridge:
      starts: *normal
      rules: {gate_distance_m: 0.015, gate_speed_m_s: 0.15, approach_only: true}
      reward: *free
    # The teacher learns to close here, so it gets the gate and the penalty with which the curriculum does.
    full:
      rules: {gate_distance_m: 0.015, gate_speed_m_s: 0.15}
      reward: {premature_closure: -0.3}
