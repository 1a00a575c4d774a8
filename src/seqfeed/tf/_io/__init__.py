"""What `tf.io` is made of: parsing, the record writer and files."""
