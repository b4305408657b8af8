"""The methods of `select-features`, one to a file."""
