"""Tables, plots, pages and files, from plain data. Nothing here knows what a survey is."""
