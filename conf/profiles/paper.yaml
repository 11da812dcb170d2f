# This profile follows the paper's schedule, with Adam alone, and trains the point encoder throughout.
teacher:
  perception: {enabled: false}
  ppo: {epochs: 4, minibatches: 2, muon_factor: 0}
  stages:
    bridge: {env_steps: 1_200_000}
    full: {env_steps: 3_000_000}

student:
  perception: {enabled: false}
  imitation: {feed_estimate: false, batch_sequences: 4, muon_factor: 0, action_noise: 0, ready_within_m: 0.015}
  bc:
    frames: 71_680
    conditions: {nominal: 0.3, dr: 0.7, dr_camera: 0}
    epochs: 30
    learning_rate: [1.0e-4, 1.0e-4]
    error_cutoff_m: 10
  dagger:
    frames: 35_840
    conditions: {nominal: 0.3, dr: 0.7, dr_camera: 0}
    epochs: 12
    learning_rate: [5.0e-5, 5.0e-5]
  dagger_teacher_shares: [0.25, 0.15, 0.10, 0.05, 0.05]
  consolidation:
    frames: 71_680
    epochs: 40
    learning_rate: [5.0e-5, 5.0e-5]
