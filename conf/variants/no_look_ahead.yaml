# Closure labels from the present readiness, not that of the next three steps.
student: {imitation: {look_ahead: false}}
