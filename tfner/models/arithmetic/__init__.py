"""The ways to compute a transformer's dense layers and norms: one class for training, and one for each precision."""
