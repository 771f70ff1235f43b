"""Takes times from the device, and compares two candidates' times with a confidence interval."""
