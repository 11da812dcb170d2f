# With init=, these defaults lie over those that the policy's file records.
teacher:
  curriculum: [full]
  ppo: {learning_rate: 1.0e-4}

student:
  imitation: {muon_factor: 3}
  dagger: {frames: 215_040, epochs: 3, learning_rate: [1.0e-3, 1.0e-4]}
  dagger_teacher_shares: [0.15, 0.05]
  consolidation: {frames: 573_440, epochs: 8, learning_rate: [7.0e-4, 1.0e-5]}
