# This curriculum has no near starts. The other kinds keep the weights that teacher.yaml gives them.
teacher:
  stages:
    approach: {starts: {normal: 0.15, near: 0, bridge: 0.4, lifting: 0.1}}
    closure: {starts: {normal: 0.2, near: 0, bridge: 0.35, lifting: 0.15}}
    bridge: {starts: {normal: 0.4, near: 0, bridge: 0.45, lifting: 0.05}}
