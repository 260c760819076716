"""The tables, their migrations, and every change of state."""
