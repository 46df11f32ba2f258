"""The multi-entity variational autoencoder."""
