"""What several formats are stored in: JSON, CSV, zip, Arrow and Excel files, and tables in memory."""
