"""Short logical rules for what a network does, in concepts that people know (Ferreira et al., KR 2022)."""
