"""Reading the machine code that a GPU's compiler makes, and comparing two builds of it."""
