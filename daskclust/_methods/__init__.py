"""One method a file. Each is a generator that yields statistics and never sees a file or a scheduler."""
