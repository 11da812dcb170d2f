# This profile runs every stage, far too briefly to learn anything. It tests that the pipeline works.
episodes: 4
paper_protocol: {worlds: 2, steps: 600}
reproduce: {seeds: 1}
nightly: {episodes: 20}
validation: {episodes: 4}

teacher:
  perception: {frames: 256, updates: 5}
  ppo: {worlds: 16, rollout_steps: 16, updates_per_checkpoint: 2}
  stages:
    approach: {env_steps: 1024}
    closure: {env_steps: 1024}
    bridge: {env_steps: 1024}
    full: {env_steps: 1024}

student:
  perception: {frames: 256, updates: 5}
  imitation: {worlds: 8, rollout_steps: 64, sequence_steps: 32, batch_sequences: 8}
  bc: {frames: 512, epochs: 2}
  dagger: {frames: 512, epochs: 1}
  dagger_teacher_shares: [0.25]
  consolidation: {frames: 512, epochs: 2}
