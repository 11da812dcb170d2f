# With init=, these defaults lie over those that the policy's file records.
teacher:
  curriculum: [full]
  ppo: {learning_rate: 1.0e-4}

student:
  imitation: {muon_factor: 0}
  dagger: {frames: 286_720, epochs: 2, learning_rate: [3.0e-4, 1.0e-4]}
  dagger_teacher_shares: [0.15, 0.05]
  consolidation: {frames: 573_440, epochs: 4, learning_rate: [3.0e-4, 1.0e-5]}
