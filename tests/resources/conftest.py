from harness.usage import is_sanitized

# A sanitizer's own memory would be most of what these measure.
collect_ignore = ["test_exhaustion.py", "test_leaks.py"] if is_sanitized() else []
