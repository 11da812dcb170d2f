# Closure labels come from whether the gripper is ready now, and not over the next three steps.
student: {imitation: {look_ahead: false}}
