"""Tables, plots and a page from the results of studies."""
