// Start from `heddle export --config machine.toml --module fma32 --stub --out stub`.
