"""A package, so that `tools.logs` means this folder whatever else is installed."""
