"""From a table's cells to typed columns, and the checks on them."""
