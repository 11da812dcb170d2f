# Table II's first baseline: normal starts only. The reward, the gate and PPO follow the curriculum's
# schedule, and every stage has time to finish the task.
teacher:
  stages:
    approach: &unassisted
      starts: {normal: 1, near: 0, bridge: 0, lifting: 0}
      rules: {time_limit_steps: 300}
    closure: *unassisted
    bridge: *unassisted
