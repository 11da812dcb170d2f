# The object rides a belt at 0.05 to 0.25 m/s in any direction, and is taken by friction.
plugins: [conveyor.py]
task: conveyor
grasp: contact

teacher:
  reward: {closure_progress: 25, visibility: -0.6}
  stages:
    # A grasp counts only within the gate, or the teacher snatches at the object in passing.
    approach: {env_steps: 300_000, rules: {gated_contact: true, time_limit_steps: 100}}
    closure: {env_steps: 500_000, rules: {gated_contact: true, time_limit_steps: 120}}
    bridge:
      env_steps: 700_000
      rules: {gated_contact: true, gate_distance_m: 0.015, gate_speed_m_s: 0.15, time_limit_steps: 250}
      reward: {loaded_offset: -0.5, failure: -30}
    full:
      env_steps: 1_200_000
      rules: {gated_contact: true, gate_distance_m: 0.018, gate_speed_m_s: 0.18, time_limit_steps: 400}
      # The aircraft has the belt's speed at the grasp, and must stop within 10 cm.
      reward: {loaded_offset: -1.0, failure: -80, premature_closure: -0.8, radial_speed: -2.5, overshoot: -1.5}

student:
  perception: {frames: 107_520, updates: 4000}
  rules: {gate_distance_m: 0.022, gate_speed_m_s: 0.2}
  # Slow units let the student average the object's motion over many frames.
  imitation: {slow_units: 24, muon_factor: 3, ready_within_m: 0.018, near_m: 0.1, near_weight: 3.0, loss: {gripper: 1.5}}
  bc: {frames: 143_360, epochs: 8}
  dagger: {frames: 143_360, epochs: 3}
  dagger_teacher_shares: [0.25, 0.15, 0.05, 0.05]
  consolidation: {frames: 430_080, epochs: 6}
