"""What every layer uses: array types, errors, settings, threads and progress."""
