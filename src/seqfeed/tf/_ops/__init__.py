"""The operations, by family. The public modules of `seqfeed.tf` give them their names."""
