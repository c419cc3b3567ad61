"""One function for each command: open the inputs, do the work, write the results."""
