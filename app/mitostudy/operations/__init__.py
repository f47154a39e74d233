"""Running a site: health, jobs, backup and deletion."""
