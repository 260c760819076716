"""The `jurat` command. It is a client of the HTTP API, which it mounts in-process if there is no server."""
