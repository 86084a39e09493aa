"""Stores and backups that earlier releases wrote, which every later one must open."""
