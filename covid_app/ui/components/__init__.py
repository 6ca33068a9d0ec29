"""What Gradio cannot do: the viewer and the drop zone, each a gr.HTML subclass with a script."""
