"""`make bench`: every feature beside its baseline. docs/speed.md explains the method."""
