"""All that is known of rocRAND: its tree, its generators, their quirks and its headers."""
