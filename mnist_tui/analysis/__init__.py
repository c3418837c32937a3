"""What can be worked out from logits and losses alone, with no model and no screen."""
