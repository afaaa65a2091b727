"""What is done to rows before a method sees them: one step a file, and the chain of steps."""
