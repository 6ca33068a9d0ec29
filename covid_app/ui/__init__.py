"""The page: one file a tab, each made of Gradio components. tab.py says how a tab works."""
