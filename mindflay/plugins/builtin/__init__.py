"""The built-in formats, backends, models, commands and executors, registered as any plugin is."""
