"""Running the queue: a dispatcher claims jobs, and an executor runs them elsewhere."""
