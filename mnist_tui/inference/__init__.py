"""What a trained model is asked: predictions, evidence, and its layers."""
