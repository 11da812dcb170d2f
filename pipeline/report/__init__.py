"""The findings as a report: HTML, Markdown, and tables in CSV and LaTeX."""
