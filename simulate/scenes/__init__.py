"""Whole recordings: transmitters placed in time and frequency, as a real receiver hears them."""

from simulate.scenes.crowded import Scene, Truth, crowded_scene
from simulate.scenes.recording import Emission, compose, eight_bit, random_scene

__all__ = ["Emission", "Scene", "Truth", "compose", "crowded_scene", "eight_bit", "random_scene"]
