"""The HTTP API. Views parse, delegate and render."""
