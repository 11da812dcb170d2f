"""The aircraft between a command and the physics: rate loops, rotors, servos and the air."""
