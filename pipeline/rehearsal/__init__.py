"""A rehearsal runs the exported flight program against the simulated aircraft, in real time."""
