"""Samplers that run as child processes. An adapter builds arguments and parses output; `base` runs the process."""
