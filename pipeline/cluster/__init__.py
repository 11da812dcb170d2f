"""Where trials run: a private Ray on this machine, or the cluster at RAY_ADDRESS."""
