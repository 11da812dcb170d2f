# This profile changes nothing, since it is the defaults.
