"""What is stored and where: formats, snapshots of inputs, and outputs. Nothing here schedules work."""
