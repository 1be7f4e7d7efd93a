"""What the user sees: review, adjudicate, browse and watch, and the pages that they share."""
