"""A study's events: read from tables and annotations, and chosen for the event clock."""
