"""Each setting, declared once for its flag, its variable and toolwitness.toml."""
