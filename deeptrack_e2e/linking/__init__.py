"""Join objects into tracks, and tracks into families."""

from deeptrack_e2e.linking.entities import Links, link_entities

__all__ = ["Links", "link_entities"]
