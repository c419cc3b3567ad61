"""Classifiers, their architectures, and adapters for other runtimes."""
