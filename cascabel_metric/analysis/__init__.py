"""What users ask of the columns: scores, errors and reports."""
