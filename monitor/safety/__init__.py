"""From many episodes to a probability of safety with a stated error."""
