"""What the pages share. Nothing here imports torch: training runs in a subprocess."""
