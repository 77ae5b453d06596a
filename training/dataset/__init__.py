"""From a user's mosaics and labels to arrays: some to learn from, and others, apart from them, to validate on."""
