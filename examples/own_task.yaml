# This adds a fifth curriculum stage, which flies more slowly and also starts above the object.
plugins: [own_task.py]
teacher:
  curriculum: [approach, closure, bridge, full, gentle]
  stages:
    gentle:
      env_steps: 300_000
      starts: {normal: 0.5, own: {from_above: 0.5}}
      conditions: {nominal: 0.2, dr: 0.8}
      rules: {gate_distance_m: 0.008, gate_speed_m_s: 0.1, reopen: true}
      reward: {speeding: -2.0}
