"""The networks, their inputs and their checkpoints."""
