# A teacher and a student that take a procedural object to a goal on a second table, and set it down.
task: carry
grasp: contact
object: {shape: procedural}

teacher:
  direction: true
  checkpoints_per_validation: 12
  reward:
    closure_progress: 25
    turn_progress: 10
    wrong_side: -0.5
    visibility: -0.6
    # The route takes the place of the lift.
    lift_height: 0
    lift_progress: 0
    loaded_drift: 0
    lift_velocity: -0.8
    under_way: 1.0
    carry_progress: 15
    arrived: 1.0
    rough_landing: -5.0
    upset: -6.0
    release: -1.0
    clinging: -1.0
    release_progress: 15
    object_tilt: -2.0
  stages:
    approach:
      env_steps: 300_000
      starts: {normal: 0.1, near: 0.3, bridge: 0.3, lifting: 0.05, carrying: 0.25}
      rules: {gated_contact: true, time_limit_steps: 100}
    closure:
      env_steps: 1_000_000
      starts: {normal: 0.15, near: 0.25, bridge: 0.25, lifting: 0.05, carrying: 0.3}
      rules: {gated_contact: true, time_limit_steps: 120}
    bridge:
      env_steps: 1_500_000
      starts: {normal: 0.25, near: 0.05, bridge: 0.3, lifting: 0.05, carrying: 0.35}
      rules: {gated_contact: true, gate_distance_m: 0.018, gate_speed_m_s: 0.18, time_limit_steps: 200, hold_share: 0}
      reward: {failure: -20, premature_closure: -0.4}
    full:
      env_steps: 4_000_000
      # A whole flight is mostly cruise, so many episodes start near the goal.
      starts: {normal: 0.3, bridge: 0.1, carrying: 0.6}
      conditions: {nominal: 0.1, dr: 0.65, sluggish: 0.1, weak: 0.1, strong: 0.05}
      rules: {gate_distance_m: 0.022, gate_speed_m_s: 0.2, time_limit_steps: 550, hold_share: 0}
      reward: {failure: -100, premature_closure: -0.6}

student:
  perception: {frames: 215_040, updates: 20_000, activity_weight: 0.005}
  rules: {hold_share: 0, gate_distance_m: 0.022, gate_speed_m_s: 0.2}
  imitation:
    rollout_steps: 768  # long enough for a whole delivery
    ready_within_m: 0.022
    loss: {gripper: 1.5}
  bc:
    frames: 172_032
    epochs: 4
    conditions: &conditions {nominal: 0.1, dr: 0.6, dr_camera: 0.3}
  dagger: {frames: 258_048, epochs: 3, conditions: *conditions}
  consolidation: {frames: 344_064, epochs: 6, conditions: *conditions}
