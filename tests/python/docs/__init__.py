"""The manual's examples, links and commands."""
