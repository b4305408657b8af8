"""What each command does, without arguments or printing."""
