"""Multiple imputation: chained equations that agree with the model, and the pooled fit."""
