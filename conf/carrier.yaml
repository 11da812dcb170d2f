# This recipe trains a teacher and a student to carry a procedural object to a second table and set it down.
task: carry
grasp: contact
object: {shape: procedural}

teacher:
  direction: true
  # The teacher observes the lean, since an object can swivel in the fingers and topple when set down.
  lean: true
  checkpoints_per_validation: 12
  # This recipe was tuned with Adam alone.
  ppo: {epochs: 4, minibatches: 2, muon_factor: 0}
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
    arrived: 0.8
    upset: -3.0
    release: -1.0
    clinging: -1.0
    release_progress: 10
    object_tilt: -1.5
  stages:
    approach:
      env_steps: 300_000
      starts: {normal: 0.1, near: 0.3, bridge: 0.3, lifting: 0.05, carrying: 0.25}
      rules: {gated_contact: true, time_limit_steps: 100}
    closure:
      env_steps: 900_000
      starts: {normal: 0.15, near: 0.3, bridge: 0.3, lifting: 0.05, carrying: 0.2}
      rules: {gated_contact: true, time_limit_steps: 120}
    bridge:
      env_steps: 1_800_000
      starts: {normal: 0.3, near: 0.05, bridge: 0.35, lifting: 0, carrying: 0.3}
      rules: {gated_contact: true, gate_distance_m: 0.018, gate_speed_m_s: 0.18, time_limit_steps: 180, hold_share: 0}
      reward: {failure: -20, premature_closure: -0.4, rough_landing: -0.15}
    full:
      env_steps: 7_200_000
      # A whole episode is mostly cruising, so many episodes start near the goal.
      starts: {normal: 0.4, bridge: 0.1, carrying: 0.5}
      conditions: {nominal: 0.1, dr: 0.65, sluggish: 0.1, weak: 0.1, strong: 0.05}
      # The gate (the distance and speed limits for a grasp) still applies, since an object that is
      # grasped off-centre swivels on the way and lands askew.
      rules: {gated_contact: true, gate_distance_m: 0.018, gate_speed_m_s: 0.18, time_limit_steps: 480, hold_steps: 50, hold_share: 0.3}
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
  perception: {frames: 215_040, updates: 36_000, batch_frames: 64, activity_weight: 0.005}
  # Episodes go on after success. Otherwise the student stalls just short of where it should back off to.
  rules: {hold_steps: 50, hold_share: 0.5, gate_distance_m: 0.022, gate_speed_m_s: 0.2}
  imitation:
    rollout_steps: 768  # This is long enough for a whole delivery.
    # Slow units remember how far the object reaches below the fingers. That is best seen before the grasp,
    # and needed at the goal.
    slow_units: 24
    sequence_steps: 128
    batch_sequences: 16
    muon_factor: 0
    ready_within_m: 0.022
    near_m: 0.1
    near_weight: 3.0
    loss: {gripper: 1.5, drift: 0.3}
  bc:
    frames: 172_032
    epochs: 8
    conditions: &conditions {nominal: 0.05, dr: 0.6, weak: 0.1, dr_camera: 0.25}
  dagger: {frames: 258_048, epochs: 3, learning_rate: [1.5e-3, 1.0e-4], conditions: *conditions}
  dagger_teacher_shares: [0.25, 0.15, 0.05, 0.05, 0.05]
  consolidation: {frames: 946_176, epochs: 16, learning_rate: [1.5e-3, 1.0e-5], conditions: *conditions}
