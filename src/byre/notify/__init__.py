"""The channels that a notification leaves by."""
