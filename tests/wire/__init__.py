"""A server that speaks CARLA's wire protocol to the unmodified client, with the embedded simulator behind it."""
