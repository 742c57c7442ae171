"""Many small least-squares fits at once."""
