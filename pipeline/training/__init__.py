"""Training of the teacher and the student, and the code that they share."""
