"""The one path from a recipe to a trained model."""
