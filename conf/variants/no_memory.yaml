# The student's GRU keeps no hidden state from one step to the next.
student: {imitation: {memory: false}}
