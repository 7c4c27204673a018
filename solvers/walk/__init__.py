"""Draws from a region with walls: uniform by a billiard walk, or else by Hamiltonian steps."""
