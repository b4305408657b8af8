"""Tables, significance tests, plots and the HTML report."""
