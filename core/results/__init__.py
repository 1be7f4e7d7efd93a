"""What counts, each claim's final label, and what follows from them."""
