"""The jail for generated checks, and the worker that serves it. All but the worker needs only the standard library."""
