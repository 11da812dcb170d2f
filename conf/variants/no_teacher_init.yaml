# A student that starts from random weights.
student: {imitation: {start_from_teacher: false}}
