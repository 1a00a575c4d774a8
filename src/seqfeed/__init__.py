from seqfeed.arrays import Padded, Ragged, Strings
