"""The controller's side: it submits each launch, judges whether its host lives, and collects its files."""
