student:
  resources: {learners: 0, learner_cpus: 1, learner_gpus: 0, runners: 0}
  perception: {enabled: true, frames: 53_760, updates: 1500, batch_frames: 128, learning_rate: 3.0e-3, activity_weight: 0.03}

  imitation:
    feed_estimate: true
    start_from_teacher: true
    memory: true
    slow_units: 0
    look_ahead: true
    teacher_closures: false
    grasps: []
    worlds: 112
    rollout_steps: 320  # This is long enough for a grasp and a 3 s hold.
    sequence_steps: 64
    batch_sequences: 32
    muon_factor: 6
    action_noise: 0.1
    ready_within_m: 0.011  # Closure labels need a smaller error than a scored grasp does.
    near_m: 0.05
    near_weight: 2.0
    acquired_weight: 1.5
    loss:
      action: 1.0
      action_change: 0.2
      gripper: 0.5
      error: 1.0
      estimate: 5.0
      drift: 0
      channels: [4, 1, 1, 1, 2, 2, 2]
      positive_closure: 3.0
      error_scale_per_m: 20.0

  starts: {normal: 1}
  rules: {hold_steps: 150, hold_share: 0.15}

  bc:
    frames: 71_680
    conditions: &conditions {nominal: 0.2, dr: 0.3, dr_camera: 0.5}
    epochs: 6
    learning_rate: [1.0e-3, 1.0e-4]
    error_cutoff_m: 0.3
  dagger:
    frames: 71_680
    conditions: *conditions
    epochs: 2
    learning_rate: [1.0e-3, 1.0e-4]
    error_cutoff_m: 0.3
  dagger_teacher_shares: [0.25, 0.15]  # Each entry is one DAgger round.
  consolidation:
    frames: 143_360
    conditions: {nominal: 0.1, dr_camera: 0.9}
    epochs: 4
    learning_rate: [1.0e-3, 1.0e-5]
    error_cutoff_m: 0.3
  consolidation_teacher_share: 0.05
