"""Cooperative games: ``Game`` has the names, and a ``CharacteristicFunction`` has the numbers."""
