"""Measuring models on labelled films: for training, the command and the page. It needs no torch.

scikit-learn and scipy.stats are imported where they are used: they would add a second to each
start of the page.
"""
