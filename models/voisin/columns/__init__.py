"""From columns to the numbers that learners work on."""
