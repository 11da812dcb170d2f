search:
  samples: 8
  space:
    - {key: teacher.ppo.value_weight, loguniform: [1, 20]}
    - {key: teacher.ppo.gae_lambda, uniform: [0.8, 0.97]}
    - {key: teacher.ppo.epochs, choice: [2, 4]}
