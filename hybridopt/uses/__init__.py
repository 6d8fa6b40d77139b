"""What a trained model is for: design, explain and export."""
