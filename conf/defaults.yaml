profile: fast
seeds: [0]
stage: null  # the curriculum's last
plugins: []
robot: {}  # see Design in envs/design.py

policy: student
candidate: null
eval_seeds: [1893, 2893, 3893]
episodes: 1000
episode: 0
viewer: false
task: lift
condition: nominal
grasp: latch
protocol: episodes
paper_protocol: {worlds: 64, steps: 2000}
cameras: [body, wrist]

out: null
overwrite: false
home: runs
storage: null  # the home
patience_s: 900
detach: false
port: 5000
export: null

reproduce: {studies: [], seeds: 5, scans: null}
search: {space: [], samples: 8, seed: 0, policy: teacher, metric: validation/success, grace_stages: 2, reduction_factor: 2}

# Its seed is none of eval_seeds, since champions are chosen by it.
nightly: {train: true, condition: dr_camera, seed: 11, episodes: 3000, margin_pct: 0.75}

# Every stage ends with this closed-loop score. Its seed is none of eval_seeds.
validation: {seed: 1, episodes: 64}
