"""`trf`: stimulus-response models."""
