teacher:
  resources: {learners: 0, learner_cpus: 1, learner_gpus: 0, runners: 0}
  perception: {enabled: true, frames: 8192, updates: 300, batch_frames: 64, learning_rate: 3.0e-3, activity_weight: 0.3}
  direction: false
  lean: false
  release_due: false
  checkpoints_per_validation: 8

  ppo:
    worlds: 256
    rollout_steps: 32
    epochs: 2
    minibatches: 4
    gamma: 0.98
    gae_lambda: 0.9
    clip: 0.2
    reward_scale: 0.02
    value_weight: 6.0
    entropy_weight: 0.0
    learning_rate: 1.0e-3  # This is the initial rate, which then adapts to kl_target.
    muon_factor: 8
    initial_std: [0.25, 0.3, 0.3, 0.3, 0.4, 0.4, 0.4, 0.5]
    updates_per_checkpoint: 8

  # The terms are in envs/terms.py. Only the two approach weights are the paper's.
  reward:
    alive: 1.1
    failure: -10
    approach_position: -12
    approach_velocity: -40
    approach_progress: 20
    alignment_progress: 10
    radial_speed: -0.5
    near_target_motion: -0.5
    overshoot: -0.3
    gripper_tilt: -0.3
    low_flight: -1.0
    readiness: 0.1
    dwell: 0.3
    premature_closure: -0.6
    acquisition: 20
    lift_progress: 30
    lift_position: -0.3
    lift_velocity: -0.4
    lift_height: 0.6
    loaded_tilt: -0.2
    loaded_drift: -0.3
    loaded_turning: -3.0
    release: -0.2
    hold: 1.3
    visibility: -0.3
    action_change: -0.05
    body_rate: -0.02
    arm_posture: -0.3

  curriculum: [approach, closure, bridge, full]

  # The gate is the distance and speed within which the gripper may close. Training ends with a tighter gate
  # than evaluation uses, and the gripper may reopen after closing on air.
  stages:
    approach:
      env_steps: 200_000
      starts: {normal: 0.15, near: 0.35, bridge: 0.4, lifting: 0.1, bridge_reach: 0.15}
      conditions: &conditions {nominal: 0.2, dr: 0.8}
      rules: &rules
        gate_distance_m: 0.015
        gate_speed_m_s: 0.15
        reopen: true
        time_limit_steps: 80  # Short time limits keep the early samples near the object.
        hold_steps: 150
        hold_share: 0
      # The early stages weaken two terms. A high cost for premature closure teaches the gripper never to
      # close, and a sharp height reward teaches the arm to lift in place of the base.
      reward: {premature_closure: -0.15, lift_height: 0}
      kl_target: [0.025, 0.025]
    closure:
      env_steps: 400_000
      starts: {normal: 0.2, near: 0.3, bridge: 0.35, lifting: 0.15, bridge_reach: 0.3}
      conditions: *conditions
      rules: {<<: *rules, time_limit_steps: 100}
      reward: {premature_closure: -0.3, lift_height: 0}
      kl_target: [0.025, 0.025]
    bridge:
      env_steps: 400_000
      starts: {normal: 0.4, near: 0.1, bridge: 0.45, lifting: 0.05, bridge_reach: 0.8}
      conditions: *conditions
      rules: {<<: *rules, gate_distance_m: 0.011, gate_speed_m_s: 0.12, time_limit_steps: 200, hold_share: 0.1}
      reward: {}
      kl_target: [0.025, 0.02]
    full:
      env_steps: 700_000
      starts: {normal: 1, near: 0, bridge: 0, lifting: 0, bridge_reach: 1}
      conditions: {nominal: 0.2, dr: 0.4, sluggish: 0.15, weak: 0.15, strong: 0.1}
      rules: {<<: *rules, gate_distance_m: 0.008, gate_speed_m_s: 0.1, time_limit_steps: 300, hold_share: 0.15}
      reward: {premature_closure: -1.2}
      kl_target: [0.02, 0.002]
