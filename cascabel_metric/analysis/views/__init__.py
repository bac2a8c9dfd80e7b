"""The methods of `Cascabel`, by topic. Each is a thin view of its `Study`."""
