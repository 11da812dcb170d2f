# A student whose GRU keeps nothing from one step to the next.
student: {imitation: {memory: false}}
