"""The Ray sample and the driver repros."""
