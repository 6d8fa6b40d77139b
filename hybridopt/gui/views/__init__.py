"""One module for each view of the page. `pages` says what a view provides."""
