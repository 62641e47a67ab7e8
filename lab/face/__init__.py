"""The scrambled-face paper as published, and the training and measurement of the face gate."""
