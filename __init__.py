"""A safety monitor for end-to-end driving."""
