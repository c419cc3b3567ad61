"""Each command's settings, declared once for Python and the command line. Nothing here imports PyTorch."""
