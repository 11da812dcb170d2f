# The curriculum without bridge starts. The other kinds keep their odds.
teacher:
  stages:
    approach: &without {starts: {bridge: 0}}
    closure: *without
    bridge: *without
