"""File systems, publishing a folder, and the saved model's format."""
