"""Files and databases that a kill in mid-write cannot damage."""
