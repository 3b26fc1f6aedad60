"""The reprise-audio program."""
