"""Generated checks, as the engine sees them. They run only in `jurat_sandbox`."""
