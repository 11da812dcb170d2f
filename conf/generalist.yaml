# This recipe trains a teacher and a student to grasp procedural objects by friction, on the aircraft of
# `field` as well as the paper's, and to try again after a miss or a slip.
grasp: contact
object: {shape: procedural}
position_input: displacement

teacher:
  direction: true
  checkpoints_per_validation: 24
  reward: {closure_progress: 25, turn_progress: 10, wrong_side: -0.5, visibility: -0.6}
  stages:
    # A grasp counts only within the gate (the limits on distance and speed). Otherwise the teacher snatches
    # at objects in passing, which a student cannot copy.
    approach:
      env_steps: 250_000
      conditions: &early {nominal: 0.1, dr: 0.4, field: 0.5}
      rules: {gated_contact: true, time_limit_steps: 100}
    closure:
      env_steps: 550_000
      conditions: *early
      rules: {gated_contact: true, time_limit_steps: 120}
    bridge:
      env_steps: 900_000
      conditions: {nominal: 0, dr: 0.1, harsh: 0.2, field: 0.3, faulty_field: 0.4}
      rules: {gated_contact: true, gate_distance_m: 0.015, gate_speed_m_s: 0.15, time_limit_steps: 250}
      # Without loaded_offset, the load drags the robot 5 cm forwards in the lift, and a gust does the rest.
      reward: {loaded_offset: -0.5, failure: -30}
    full:
      env_steps: 3_000_000
      starts: &starts {normal: 0.85, wide: 0.15}
      conditions: {nominal: 0, sluggish: 0, weak: 0, strong: 0, dr: 0.05, harsh: 0.2, adrift: 0.1, field: 0.35, faulty_field: 0.3}
      # Any grasp now counts. Otherwise the teacher lets go of good grasps whenever a gust shuts the gate.
      rules: {gate_distance_m: 0.022, gate_speed_m_s: 0.2, time_limit_steps: 400, failure_repeats: 2}
      reward:
        fumbling: -0.5
        loaded_offset: -1.0
        loaded_drift: -0.5
        object_tilt: -0.5
        failure: -80
        premature_closure: -0.8
        # These terms stop the teacher from braking at the last moment. A student that copied late braking
        # would ram the object with its palm.
        radial_speed: -2.5
        overshoot: -1.5

student:
  perception: {frames: 215_040, updates: 16_000, activity_weight: 0.005}
  starts: *starts
  rules:
    hold_steps: 400
    hold_share: 0.04
    failure_repeats: 2
    # The gate is wider than the latch's, since fingers tolerate more error. With the latch's gate, a student
    # waits in gusts for a calm that never comes.
    gate_distance_m: 0.022
    gate_speed_m_s: 0.2
    # A student cannot tell at what height the fingers gripped, and would often hover just too low.
    extra_lift_m: 0.05
  imitation:
    rollout_steps: 640  # This is long enough for a second attempt, or for a hold's drift to show.
    # Once the student holds the object, it sees nothing that stands still. Slow units let it estimate its
    # velocity drift before then.
    slow_units: 24
    sequence_steps: 128
    batch_sequences: 16
    muon_factor: 3
    ready_within_m: 0.022
    # With the gate's labels alone, a student that arrives 13 mm to a side never closes.
    teacher_closures: true
    near_m: 0.1
    near_weight: 3.0
    loss: {gripper: 1.5, drift: 0.3}
  bc:
    frames: 143_360
    epochs: 8
    # Both aircraft come with good cameras and with poor ones. Otherwise the student would tell the aircraft
    # by its cameras.
    conditions: &conditions {nominal: 0.01, dr: 0.04, dr_camera: 0.05, harsh: 0.18, adrift: 0.1, field_aircraft: 0.1, field: 0.24, faulty_field: 0.28}
  dagger: {frames: 358_400, epochs: 2, learning_rate: [1.5e-3, 1.0e-4], conditions: *conditions}
  dagger_teacher_shares: [0.25, 0.15, 0.05, 0.05, 0.05]
  consolidation: {frames: 1_792_000, epochs: 4, learning_rate: [1.0e-3, 1.0e-5], conditions: *conditions}
