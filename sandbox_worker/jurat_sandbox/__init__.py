"""The lowest layer, reserved for the jail that runs generated checks. It may import nothing of Jurat."""
