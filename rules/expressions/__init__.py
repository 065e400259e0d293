"""CEL expressions over JSON. The library evaluates them, after `rewrite` has adapted them."""
