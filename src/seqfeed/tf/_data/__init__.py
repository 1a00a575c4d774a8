"""What `tf.data` is made of: specs and a few stages around the native pipeline."""
