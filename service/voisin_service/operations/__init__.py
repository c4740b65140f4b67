"""What the service does, as plain functions that know no HTTP. Each owns its transaction."""
