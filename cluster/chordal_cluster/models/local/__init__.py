"""The `local` model: its file, and the llama-server that runs it."""
