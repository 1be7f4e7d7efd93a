"""Agent logs to cases."""
