"""`--examples`: requests that the user has recorded, as the first tries of their operations."""
