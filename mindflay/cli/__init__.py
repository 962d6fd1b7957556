"""The command line: each module parses options, calls the API and reports."""
