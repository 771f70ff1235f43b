"""rocRAND's config headers: reading, merging, checking and handing them over."""
