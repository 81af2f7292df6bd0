"""What a cluster is, and every decision about it. No I/O."""
