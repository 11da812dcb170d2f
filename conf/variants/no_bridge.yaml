# This curriculum has no bridge starts. The other kinds keep the weights that teacher.yaml gives them.
teacher:
  stages:
    approach: {starts: {normal: 0.15, near: 0.35, bridge: 0, lifting: 0.1}}
    closure: {starts: {normal: 0.2, near: 0.3, bridge: 0, lifting: 0.15}}
    bridge: {starts: {normal: 0.4, near: 0.1, bridge: 0, lifting: 0.05}}
