"""The chat-completions API, in the many forms that servers give it."""
