"""Tables: from files and from the results of a group, as SQL and as exports."""
