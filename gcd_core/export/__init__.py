"""What leaves a run: sorted folders, tables, reports, figures and the player."""
