"""Text becomes training data: token files, windows, bags of words and skip-gram batches."""
