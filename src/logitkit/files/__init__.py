"""Files as people save them, to tables and back."""
