// Start from `heddle export --config machine.toml --module prefetcher --stub --out stub`.
