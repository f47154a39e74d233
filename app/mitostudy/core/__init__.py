"""What every feature stands on: settings, database, clock, errors, audit, jobs, mail and pages."""
