"""From what the user typed to the API's operations and the origin to send them to."""
