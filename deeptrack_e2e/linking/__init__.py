"""Join objects into tracks, with the motion fitted to the video."""

from deeptrack_e2e.linking.linker import Links, link_entities

__all__ = ["Links", "link_entities"]
