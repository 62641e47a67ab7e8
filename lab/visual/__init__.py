"""The VisualNet and DOCE paper: training, and its published form beside ours."""
