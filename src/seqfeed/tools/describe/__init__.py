"""What is in a dataset: statistics, and their display as text and as a page."""
