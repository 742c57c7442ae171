"""R-style models: formulas, inference and model selection."""
