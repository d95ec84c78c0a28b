"""Named features, the model that reads them, and enrolment."""
