# Programs whose machine code has an unusual shape.
