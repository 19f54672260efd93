"""One request to one provider, and what its reply or its error means."""
