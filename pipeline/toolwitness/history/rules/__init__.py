"""What one history or reply shows to be wrong by itself."""
