"""The dealer: turns a user's secret into shares and hands them to the participants."""
