"""Arrays and tables in, Plotly figures out."""
