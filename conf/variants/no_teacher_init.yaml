# The student starts from random weights, and not from the teacher's.
student: {imitation: {start_from_teacher: false}}
