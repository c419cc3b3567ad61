"""Work that is kept, resumed and shared out."""
