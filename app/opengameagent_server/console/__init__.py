"""The developer's console and the API reference: their pages, and what only they need."""
