# A condition is a set of domain randomisation ranges and disturbances. A key that it leaves out has its
# nominal value: see Condition in envs/sim/conditions.py.
conditions:
  nominal: {}
  dr: &dr
    thrust_to_weight: [2.0, 3.2]
    thrust_alpha: [0.22, 0.50]
    rate_alpha: [0.33, 0.63]
    delay_steps: [1, 3]
    friction: [0.5, 1.0]
    thrust_noise: 0.05
    velocity_noise_m_s: 0.02
    rate_noise_rad_s: 0.02
    gravity_noise: 0.01
  dr_camera: &dr_camera
    <<: *dr
    mount_error_m: 0.003
    mount_error_deg: 1.0
    focal_error: 0.02
    depth_noise_m: 0.001
    depth_noise_per_m2: 0.01
    points_lost: 0.1
    frames_lost: 0.05
    latency_steps: [0, 2]
  harsh: &harsh
    <<: *dr_camera
    stray_points: 0.05
    mask_shift_px: 2
    camera_hz: 30
    blackout_s: 0.3
    gust_n: 0.5
    velocity_drift_m_s: 0.02
    altitude_noise_m: 0.01
    table_height_m: &tables [0.5, 0.9]
  # This is the aircraft of `field`, with the cameras and the table of `dr_camera`.
  field_aircraft: &field_aircraft
    <<: *dr_camera
    thrust_alpha: [1, 1]
    rate_alpha: [1, 1]
    px4_rate_loop: true
    rate_gain_factor: [0.8, 1.4]
    integral_gain_factor: [1, 3]
    rotor_lag_s: [0.025, 0.06]
    rotor_strength_error: 0.04
    thrust_curve: [0, 0.4]
    battery_sag_per_s: [0, 0.005]
    rotor_drag_per_s: [0.1, 0.4]
    ground_effect: 3.4
    gust_n: 0.3
    joint_lag_s: [0.02, 0.06]
    joint_play_deg: [0, 1]
    centre_of_mass_error_m: 0.005
  field: &field
    <<: *field_aircraft
    altitude_offset_m: 1
    velocity_drift_m_s: 0.01
    table_height_m: [0.3, 1.5]
    camera_hz: 30
    mount_error_m: 0.008
    mount_error_deg: 2
    body_blind_m: [0.2, 0.35]
    outline_holes_px: 2
    points_lost: 0.2

  # These conditions make the first grasp fail. With grasp=contact, the policy may try again.
  forced_miss: {<<: *dr_camera, forced_misses: 1}
  forced_slip: {<<: *dr_camera, forced_slips: 1}

  # The remaining conditions are for training. They cover the corners in which the rare failures gather.
  weak:  # The robot sinks onto the table, or holds the object too low.
    <<: *dr
    thrust_to_weight: [2.0, 2.2]
    delay_steps: [2, 3]
  strong:  # The robot bounces during the hold.
    <<: *dr
    thrust_to_weight: [3.0, 3.2]
    thrust_alpha: [0.22, 0.35]
    delay_steps: [3, 3]
  sluggish:  # The robot narrowly misses the grasp.
    <<: *dr
    thrust_alpha: [0.22, 0.30]
    rate_alpha: [0.33, 0.45]
    delay_steps: [3, 3]
    thrust_noise: 0.06
    velocity_noise_m_s: 0.025
    gravity_noise: 0.012
  adrift:  # The robot stalls short of the object, while its velocity estimate says that it is approaching.
    <<: *harsh
    velocity_drift_m_s: 0.04
  sagging:  # The robot stays too low with a large and heavy object.
    <<: *dr_camera
    thrust_to_weight: [1.9, 2.2]
  faulty_field:  # A camera is dead, or the first grasp fails.
    <<: *field
    dead_body_camera: 0.35
    dead_wrist_camera: 0.1
    forced_misses: 0.12
    forced_slips: 0.2
  # Table height is randomised with clean masks too. Otherwise the student learns that clean masks imply a
  # 0.75 m table.
  any_table:
    <<: *dr_camera
    table_height_m: *tables
