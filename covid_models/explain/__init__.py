"""What a reading shows besides its figures: heat maps, extent and severity."""
