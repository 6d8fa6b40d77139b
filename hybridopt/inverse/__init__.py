"""`design`: from the wanted outputs back to the inputs."""
