"""The cluster, and the two graph shapes that run on it: over samples, and over tiles of pairs."""
