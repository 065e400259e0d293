"""The switch for the planted bugs, which planted.json lists."""

enabled: bool = True
