"""Enumerations. Their values appear in JSON, so they never change."""

from typing import Literal

Mode = Literal["terminal", "headless", "observed"]
State = Literal["starting", "working", "blocked", "idle", "background", "error", "asleep", "lost", "ended"]
Colour = Literal["red", "yellow", "green", "blue", "purple"]
Outcome = Literal["done", "interrupted", "failed"]

# What a running agent is doing: one of the three facts from which a state is derived.
Activity = Literal["starting", "working", "blocked", "idle", "error"]

# What a blocked agent waits for. "dialog" is anything else, such as trusting a folder.
Block = Literal["permission", "question", "auth", "dialog"]
