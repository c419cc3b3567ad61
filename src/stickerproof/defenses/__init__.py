"""Defences: each turns a `Classifier` into a `Classifier`."""
