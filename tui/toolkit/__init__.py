"""What any screen is made of: rows, boxes, a text field, pages and their controller."""
