"""`fuse`: components that subjects and modalities share."""
