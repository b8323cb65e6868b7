"""Terms with a quadratic penalty whose strength the marginal likelihood chooses."""
