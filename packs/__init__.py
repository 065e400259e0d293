"""Getting packs: from a registry, `rubric.lock`, a path or Rubric's own."""
