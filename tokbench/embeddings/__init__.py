"""word2vec embeddings, their evaluation and their map."""
