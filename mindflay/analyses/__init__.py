"""One folder for each analysis. The loader finds the hooks in each folder's ``__init__``."""
