"""Bundled text, and the starter configs."""
