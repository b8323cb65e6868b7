"""Drawing finished results on Matplotlib axes. No global setting is changed."""
