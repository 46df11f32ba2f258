"""The time-symmetric linker: objects are linked where their local tracks agree."""
