# Tests of single resources and adaptors.
