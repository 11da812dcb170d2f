"""Where stages keep their files: a folder or a bucket."""
