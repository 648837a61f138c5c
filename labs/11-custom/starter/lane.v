// Start from `heddle export --config machine.toml --module custom_lane --stub --out stub`.
