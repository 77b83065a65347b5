"""Numbers derived from embeddings and runs."""
