"""What is done with whole files: describing, converting, verifying and repairing them."""
