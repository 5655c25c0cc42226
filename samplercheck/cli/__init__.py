"""One module per command: parse the options, call `audit`, and render the record with `reports`."""
