"""The rules that hold one clause of a report against the steps, one file to a subject."""
