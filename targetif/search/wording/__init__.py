"""Saying a found sentence the plainest way, among those that decide alike on the table."""
