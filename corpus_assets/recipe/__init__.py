"""The YAML recipe, validated and frozen."""
