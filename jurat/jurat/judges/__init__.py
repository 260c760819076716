"""Models as judges: the rubric, the request, reading the vote, and the panel."""
