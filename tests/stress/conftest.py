from harness.usage import is_sanitized

# A sanitizer's own memory would be most of what this measures.
collect_ignore = ["test_soak.py"] if is_sanitized() else []
