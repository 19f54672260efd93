"""The user's own repository: the history that a job takes from it, and the branch that it adds."""
