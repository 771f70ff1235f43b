"""What all modes share: the plan, the scheduler, and the operations on one generator."""
