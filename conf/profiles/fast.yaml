# The defaults are this profile.
