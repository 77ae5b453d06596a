"""Model files: their cards, the inputs that they take, their networks and their runtimes."""
