"""Load, save and export every versioned file."""
