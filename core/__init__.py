"""Cases, views, the review protocol and sessions. No terminal code."""
