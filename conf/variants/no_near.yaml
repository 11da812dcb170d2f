# The curriculum without near starts. The other kinds keep their odds.
teacher:
  stages:
    approach: &without {starts: {near: 0}}
    closure: *without
    bridge: *without
