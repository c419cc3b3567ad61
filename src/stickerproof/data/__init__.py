"""Image files and labelled data sets."""
