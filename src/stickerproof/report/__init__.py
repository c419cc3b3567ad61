"""HTML, figures and print sheets. Reads results, and computes none."""
