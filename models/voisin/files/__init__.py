"""The model file, and the upgrades from its earlier versions."""
