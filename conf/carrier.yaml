# This recipe trains a teacher and a student to carry a procedural object to a second table and set it down.
task: carry
grasp: contact
object: {shape: procedural}
position_input: displacement

teacher:
  direction: true
  # The teacher observes the lean, since an object can swivel in the fingers and topple when set down.
  lean: true
  # Otherwise it takes every waypoint that it reaches for the object, and closes its fingers there.
  release_due: true
  checkpoints_per_validation: 24
  reward:
    closure_progress: 25
    fumbling: -1.0
    turn_progress: 10
    wrong_side: -0.5
    visibility: -0.6
    # The rewards for following the route replace those for the lift.
    lift_height: 0
    lift_progress: 0
    loaded_drift: 0
    lift_velocity: -0.8
    under_way: 1.3
    carry_progress: 15
    arrived: 1.2
    upset: -3.0
    release: -1.0
    clinging: -1.0
    release_progress: 10
    object_tilt: -1.5
  stages:
    approach:
      env_steps: 300_000
      conditions: &teacher_conditions {nominal: 0, dr: 0.3, field: 0.7}
      starts: {normal: 0.1, near: 0.3, bridge: 0.3, lifting: 0.05, carrying: 0.25}
      rules: {gated_contact: true, time_limit_steps: 100}
    closure:
      env_steps: 600_000
      conditions: *teacher_conditions
      starts: {normal: 0.15, near: 0.3, bridge: 0.3, lifting: 0.05, carrying: 0.2}
      rules: {gated_contact: true, time_limit_steps: 120}
    bridge:
      env_steps: 1_300_000
      conditions: *teacher_conditions
      starts: {normal: 0.25, near: 0.05, bridge: 0.3, lifting: 0, carrying: 0.4}
      rules: {gated_contact: true, gate_distance_m: 0.018, gate_speed_m_s: 0.18, time_limit_steps: 180, hold_share: 0}
      reward: {failure: -15, premature_closure: -0.4, rough_landing: -0.1, clinging: -1.5}
    full:
      env_steps: 4_400_000
      # A whole episode is mostly cruising, so many episodes start near the goal.
      starts: {normal: 0.35, wide: 0.05, bridge: 0.1, carrying: 0.5}
      conditions: {<<: *teacher_conditions, sluggish: 0, weak: 0, strong: 0}
      # The gate (the distance and speed limits for a grasp) still applies, since an object that is
      # grasped off-centre swivels on the way and lands askew.
      rules: {gated_contact: true, gate_distance_m: 0.022, gate_speed_m_s: 0.2, time_limit_steps: 480, hold_steps: 50, hold_share: 0.3}
      reward:
        failure: -60
        premature_closure: -0.6
        rough_landing: -0.6
        object_tilt: -2.5
        hold: 0.6
        release: -1.5
        clinging: -1.5
        alignment_progress: 20
        wrong_side: -0.8

student:
  perception: {frames: 215_040, updates: 16_000, activity_weight: 0.005}
  starts: {normal: 0.85, wide: 0.15}
  # Episodes go on after success. Otherwise the student stalls just short of where it should back off to.
  rules: {hold_steps: 50, hold_share: 0.5, gate_distance_m: 0.022, gate_speed_m_s: 0.2, failure_repeats: 2}
  imitation:
    rollout_steps: 768  # This is long enough for a whole delivery.
    # Slow units remember how far the object reaches below the fingers. That is best seen before the grasp,
    # and needed at the goal.
    slow_units: 24
    sequence_steps: 128
    batch_sequences: 16
    muon_factor: 3
    ready_within_m: 0.022
    near_m: 0.1
    near_weight: 3.0
    loss: {gripper: 1.5, drift: 0.3}
  bc:
    frames: 172_032
    epochs: 8
    conditions: &conditions {nominal: 0, dr: 0.1, dr_camera: 0.1, field_aircraft: 0.1, field: 0.5, faulty_field: 0.2}
  dagger: {frames: 344_064, epochs: 2, learning_rate: [1.5e-3, 1.0e-4], conditions: *conditions}
  dagger_teacher_shares: [0.25, 0.15, 0.05, 0.05, 0.05]
  consolidation: {frames: 1_634_304, epochs: 4, learning_rate: [1.0e-3, 1.0e-5], conditions: *conditions}
