# The curriculum without lifting starts. The other kinds keep their odds.
teacher:
  stages:
    approach: &without {starts: {lifting: 0}}
    closure: *without
    bridge: *without
