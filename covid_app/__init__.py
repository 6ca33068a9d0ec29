"""The page, the PDF report, sharing, and the covid-cxr command."""
