# Tests of the log tools.
