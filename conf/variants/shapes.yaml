# This recipe trains a teacher and a student to grasp random boxes and cylinders at any yaw by friction, and
# to hold them still.
task: hold
grasp: contact
object:
  shape: random
  yaws_deg: [-65, -55, -45, -35, -25, -15, -5, 5, 15, 25, 35, 45, 55, 65]

teacher:
  direction: true
  checkpoints_per_validation: 12
  # This recipe was tuned with Adam alone.
  ppo: {epochs: 4, minibatches: 2, muon_factor: 0}
  reward: {closure_progress: 25, turn_progress: 10, wrong_side: -0.5, visibility: -0.6}
  stages:
    # A grasp counts only within the gate (the limits on distance and speed). Otherwise the teacher snatches
    # at objects in passing, which the latch would refuse.
    approach: {task: lift, rules: {gated_contact: true, time_limit_steps: 100}}
    closure: {task: lift, env_steps: 500_000, rules: {gated_contact: true, time_limit_steps: 120}}
    bridge: {task: lift, env_steps: 600_000, rules: {gated_contact: true, gate_distance_m: 0.013, gate_speed_m_s: 0.15}}
    full:
      env_steps: 1_500_000
      conditions: {nominal: 0.3, dr: 0.7, sluggish: 0, weak: 0, strong: 0}
      rules: {gated_contact: true, gate_distance_m: 0.011, gate_speed_m_s: 0.12, time_limit_steps: 270, hold_share: 0}
      reward: {lift_height: 1.0, object_tilt: -1.5, failure: -40, premature_closure: -0.8}

student:
  perception: {frames: 114_688, updates: 13_000, batch_frames: 64, activity_weight: 0.01}
  # Every episode has a long hold, since the student's drift shows only late in one.
  rules: {hold_share: 1, time_limit_steps: 320}
  imitation:
    # Fingers turn a box square, and the latch does not. Without rollouts that use the latch, the student
    # would wait for that turn.
    grasps: [contact, contact, latch, contact, latch]
    batch_sequences: 16
    muon_factor: 0
    ready_within_m: 0.012
    loss: {gripper: 1.5}
  bc: {frames: 71_680, epochs: 5, conditions: &conditions {nominal: 0.6, dr: 0.2, dr_camera: 0.2}}
  dagger: {frames: 107_520, epochs: 4, conditions: *conditions}
  consolidation: {frames: 179_200, epochs: 6, conditions: *conditions}
